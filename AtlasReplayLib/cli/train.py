"""`atlas-replay train`"""

import argparse
from pathlib import Path

from AtlasReplayLib.cli.options import COHORT_HELP, add_device_option, add_learning_options, learning_arguments
from AtlasReplayLib.cli.terminal import progress_bars
from AtlasReplayLib.learning.history import exposure
from AtlasReplayLib.names import PROTOTYPE_SCANS, TRAINING_STEPS


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "train",
        help="train a model from scratch",
        description="Train a model with one prototype for each cohort. If interrupted, the same command resumes.",
    )
    parser.add_argument("cohorts", nargs="+", type=Path, metavar="COHORT", help=COHORT_HELP)
    add_learning_options(parser, TRAINING_STEPS)
    parser.add_argument(
        "--prototype-scans",
        type=int,
        default=PROTOTYPE_SCANS,
        metavar="R",
        help="scans averaged (default: %(default)s)",
    )
    add_device_option(parser)


def run(args: argparse.Namespace) -> int:
    from AtlasReplayLib.learning.training import train

    with progress_bars() as progress:
        record = train(
            args.cohorts,
            args.output,
            prototype_scans=args.prototype_scans,
            progress=progress,
            **learning_arguments(args),
        )
    wrote = f"Wrote {args.output}, with the prototypes {', '.join(record['scans'])}."
    print(*record["notes"], wrote, *exposure([record]), sep="\n")
    return 0

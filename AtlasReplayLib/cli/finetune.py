"""`atlas-replay finetune`"""

import argparse
import json
from pathlib import Path

from AtlasReplayLib.cli.options import COHORT_HELP, add_learning_options, add_model_options, learning_arguments
from AtlasReplayLib.cli.terminal import progress_bars
from AtlasReplayLib.learning.history import report_lines
from AtlasReplayLib.names import FINETUNING_STEPS


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "finetune",
        help="adapt a model to your own scans",
        description="Fine-tune a copy of a model on at least six labelled scans. If interrupted, the same command "
        "resumes. Neither the scans nor their names are kept in the model.",
    )
    parser.add_argument("cohort", type=Path, metavar="COHORT", help=COHORT_HELP)
    add_learning_options(parser, FINETUNING_STEPS)
    parser.add_argument("--name", help="give the cohort a prototype of this name")
    parser.add_argument("--page", type=Path, metavar="HTML", help="the report's page, which shows scans")
    add_model_options(parser)
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def run(args: argparse.Namespace) -> int:
    from AtlasReplayLib.learning.finetuning import finetune

    with progress_bars() as progress:
        report = finetune(
            args.cohort,
            args.output,
            model=args.model,
            name=args.name,
            page=args.page,
            progress=progress,
            **learning_arguments(args),
        )
    wrote = f"Wrote {args.output} and {report.plot}, and {report.page}, which shows your patients' scans."
    lines = [*report_lines(report), wrote]
    print(json.dumps(report, indent=2) if args.json else "\n".join(lines))
    return 0

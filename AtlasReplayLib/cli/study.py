"""`atlas-replay study`"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from AtlasReplayLib.cli.options import add_device_option, add_labels_option
from AtlasReplayLib.cli.terminal import aligned_lines, progress_bars
from AtlasReplayLib.errors import AtlasReplayError

if TYPE_CHECKING:
    from AtlasReplayLib.study.result_tables import Table

_STUDIES = {
    "all": "run each of the six studies below",
    "continual": "learn the cohorts in turn with every method (table 2, figures 6 and 7)",
    "prototypes": "every prototype against every site (figure 8)",
    "loss": "cross-entropy weights 0, 1 and 2 beside a jointly trained U-Net (table 4)",
    "one-site": "train on one site and test on all (figure 9)",
    "lambdas": "the lambda search for EWC and RWalk (table 5)",
    "sheets": "write three-way choice sheets for readers, and score the automatic check (table 3)",
}


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    summary = "Repeat the paper's experiments on your cohorts. Run a study again to resume it."
    studies = subparsers.add_parser("study", help=summary, description=summary).add_subparsers(
        dest="study", required=True, metavar="STUDY"
    )
    for name, description in _STUDIES.items():
        parser = studies.add_parser(name, help=description, description=description)
        parser.add_argument("cohorts", nargs="+", type=Path, metavar="COHORT", help="nnU-Net folders with imagesTs")
        parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="one for all studies")
        parser.add_argument("--steps", type=int, default=500, metavar="N", help="of a first stage (default: 500)")
        parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
        add_labels_option(parser)
        add_device_option(parser)
        if name in ("all", "continual"):
            parser.add_argument("--methods", nargs="+", type=str.lower, metavar="NAME", help="default: all")
            parser.add_argument("--seeds", type=int, default=1, metavar="N", help="average this many (default: 1)")
            parser.add_argument("--no-fwt", action="store_true", help="spare the models that forward transfer needs")
    answers = studies.add_parser("answers", help="score readers' answers to the sheets")
    answers.add_argument("output", type=Path, metavar="DIR", help="the study's folder")
    answers.add_argument("forms", nargs="+", type=Path, metavar="CSV", help="one filled form for each reader")


def run(args: argparse.Namespace) -> int:
    from AtlasReplayLib.study.result_tables import cells_of
    from AtlasReplayLib.study.sheets import score_answers

    tables = [score_answers(args.output, args.forms)] if args.study == "answers" else _run_studies(args)
    print("\n\n".join("\n".join(aligned_lines([list(map(str, row)) for row in cells_of(table)])) for table in tables))
    return 0


def _run_studies(args: argparse.Namespace) -> list["Table"]:
    from AtlasReplayLib.study import experiments
    from AtlasReplayLib.study.methods import METHODS
    from AtlasReplayLib.study.setup import Study
    from AtlasReplayLib.study.sheets import write_sheets

    methods = getattr(args, "methods", None) or list(METHODS)
    if unknown := [name for name in methods if name not in METHODS]:
        raise AtlasReplayError(f"Unknown method {unknown[0]!r}. Choose from: {', '.join(METHODS)}.")
    studies: dict[str, Callable[[Study], Table]] = {
        "sheets": write_sheets,  # first, as it alone may refuse small cohorts
        "continual": lambda study: experiments.continual(study, methods, args.seeds, not args.no_fwt),
        "prototypes": experiments.prototypes,
        "loss": experiments.loss,
        "one-site": experiments.one_site,
        "lambdas": experiments.lambdas,
    }
    with progress_bars() as progress:
        study = Study(args.cohorts, args.output, args.steps, args.seed, args.labels, args.device, progress)
        return [run_on(study) for name, run_on in studies.items() if args.study in (name, "all")]

"""`atlas-replay evaluate`"""

import argparse
import json
from pathlib import Path
from statistics import mean
from typing import Any

from AtlasReplayLib.cli.options import COHORT_HELP, add_labels_option, add_model_options
from AtlasReplayLib.cli.terminal import aligned_lines, progress_bars

_COLUMNS = (
    ("dice", "Dice", ".3f"),
    ("hd95_mm", "HD95 mm", ".1f"),
    ("mean_surface_mm", "Mean mm", ".2f"),
    ("volume_error_percent", "Volume %", "+.1f"),
    ("peripheral_dice", "PZ Dice", ".3f"),
    ("transition_dice", "TZ Dice", ".3f"),
)


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "evaluate",
        help="score a model on labelled scans",
        description="Score a model with automatic selection, on a cohort's imagesTs where that has labels.",
    )
    parser.add_argument("cohorts", nargs="+", type=Path, metavar="COHORT", help=COHORT_HELP)
    parser.add_argument("--against", metavar="OLD", help='compare case by case with this model file, or "shipped"')
    add_labels_option(parser)
    add_model_options(parser)
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")


def run(args: argparse.Namespace) -> int:
    from AtlasReplayLib.learning.evaluation import evaluate

    with progress_bars() as progress:
        scores = evaluate(
            args.model, args.cohorts, against=args.against, labels=args.labels, device=args.device, progress=progress
        )
    print(json.dumps(scores, indent=2) if args.json else _comparison(scores) if args.against else _table(scores))
    return 0


def _table(scores: dict[str, Any]) -> str:
    rows = [["Case", *(title for _, title, _ in _COLUMNS), "Verdict", "Prototype"]]
    for site in scores["sites"]:
        rows += [[case["case"], *_cells(case), case["verdict"], case["prototype"] or "-"] for case in site["cases"]]
        rows.append(_summary_row(f"Mean of {site['site']} ({site['split']})", site))
    rows.append(_summary_row("Mean of the sites", scores["overall"]))
    note = "In the rows of means, the volume error is the median of its absolute values."
    return "\n".join([*aligned_lines(rows), note, *_warnings(scores)])


def _comparison(scores: dict[str, Any]) -> str:
    def mean_row(title: str, summary: dict[str, Any], cases: list[dict[str, Any]]) -> list[str]:
        difference = summary["difference"]
        interval = "{:+.3f} to {:+.3f}".format(*difference["interval"]) if difference["interval"] else "-"
        return [title, *_dice_cells(cases), interval, difference["verdict"]]

    rows = [["Case", "Old Dice", "New Dice", "Difference", "95% interval", "The new model"]]
    for site in scores["sites"]:
        rows += [[case["case"], *_dice_cells([case]), "", ""] for case in site["cases"]]
        rows.append(mean_row(f"Mean of {site['site']} ({site['split']})", site, site["cases"]))
    if len(scores["sites"]) > 1:
        every = [case for site in scores["sites"] for case in site["cases"]]
        rows.append(mean_row("Mean of all cases", scores["overall"], every))
    return "\n".join([*aligned_lines(rows), *_warnings(scores)])


def _dice_cells(cases: list[dict[str, Any]]) -> list[str]:
    old, new = (mean(case[key] for case in cases) for key in ("dice_against", "dice"))
    return [f"{old:.3f}", f"{new:.3f}", f"{new - old:+.3f}"]


def _warnings(scores: dict[str, Any]) -> list[str]:
    return [f"Warning: {warning}" for site in scores["sites"] for warning in site["warnings"]]


def _summary_row(title: str, summary: dict[str, Any]) -> list[str]:
    cells = _cells(summary | {"volume_error_percent": summary["median_absolute_volume_error_percent"]})
    return [title, *(cell.lstrip("+") for cell in cells), f"{summary['ok']}/{summary['count']} ok", ""]


def _cells(figures: dict[str, Any]) -> list[str]:
    return ["-" if figures[key] is None else format(figures[key], style) for key, _, style in _COLUMNS]

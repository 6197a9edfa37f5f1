"""`atlas-replay segment`: one scan in, its mask and measurements out."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from AtlasReplayLib.cli.options import add_model_options, add_output_options, add_report_options, add_scan_options
from AtlasReplayLib.export.endings import output_ending
from AtlasReplayLib.names import SHIPPED_MODEL

if TYPE_CHECKING:
    from AtlasReplayLib.segmentation.result import Result

_SELECTIONS = {
    "automatic": "the best match of all",
    "coil": "the best match for the coil you gave",
    "dicom": "the best match for the coil named in the DICOM tags",
    "prototype": "as you chose",
}


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    summary = "Segment the prostate in one T2 scan."
    parser = subparsers.add_parser("segment", help=summary, description=summary)
    parser.add_argument("scan", type=Path, help="NIfTI, NRRD or MetaImage file, or a DICOM file, series or study")
    for add_options in (add_output_options, add_scan_options, add_report_options, add_model_options):
        add_options(parser)
    hint = "a point in the gland (LPS, mm), where none or the wrong thing is found"
    parser.add_argument("--inside", nargs=3, type=float, metavar=("L", "P", "S"), help=hint)


def run(args: argparse.Namespace) -> int:
    result = _segment(args)
    measurements = result.measure(psa=args.psa)
    for path in args.output:
        result.save(path, overwrite=True)  # each was checked before the work
    if args.json:
        facts = {name: getattr(result, name) for name in ("prototype", "coil", "selection", "zones", "device", "notes")}
        facts |= {"scores": {name: round(score, 4) for name, score in result.scores.items()}}
        facts |= {"model": result.segmentation.model, "seconds": round(result.seconds, 3)}
        verdict = {"verdict": result.verdict, "reasons": result.reasons, "doubtful_slices": result.doubtful_slices}
        print(json.dumps(verdict | measurements.as_dict() | facts | {"outputs": list(map(str, args.output))}, indent=2))
        return 0
    print(f"Verdict: {result.verdict}", *(f"  - {reason}" for reason in result.reasons), sep="\n")
    print(measurements.sentence())
    if result.doubtful_slices:
        print(f"Slices to check first, counted from 0: {', '.join(map(str, result.doubtful_slices))}.")
    print(f"Prototype: {result.prototype} ({result.coil} coil), {_SELECTIONS[result.selection]}.")
    print(*result.notes, *(f"Wrote {path}" for path in args.output), sep="\n")
    return 0


def _segment(args: argparse.Namespace) -> "Result":
    """Try every input and output first, so that a refusal comes before the wait for torch."""
    from AtlasReplayLib.export.outputs import require_output
    from AtlasReplayLib.imaging.reading import open_scan
    from AtlasReplayLib.segmentation.measurements import require_valid_psa
    from AtlasReplayLib.segmentation.model_file import read_model
    from AtlasReplayLib.segmentation.selection import select

    require_valid_psa(args.psa)
    for path in args.output:
        output_ending(path)
    scan = open_scan(args.scan, series=args.series, channel=args.channel)
    for path in args.output:
        require_output(path, scan, overwrite=args.overwrite, inputs=[args.model or SHIPPED_MODEL])
    contents = read_model(args.model)
    select(contents.prototypes, name=args.prototype, coil=args.coil, tagged_coil=None)

    from AtlasReplayLib.segmentation.model import Model

    options = {name: getattr(args, name) for name in ("coil", "prototype", "zones", "inside")}
    return Model(contents, device=args.device).segment(scan, **options)

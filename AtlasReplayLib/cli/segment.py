"""`atlas-replay segment`: one scan in, its mask and measurements out."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from AtlasReplayLib.cli.options import (
    add_lesion_options,
    add_model_options,
    add_output_options,
    add_report_options,
    add_scan_options,
)
from AtlasReplayLib.export.endings import TRANSFORM_ENDINGS, output_ending
from AtlasReplayLib.names import SHIPPED_MODEL

if TYPE_CHECKING:
    from AtlasReplayLib.segmentation.result import Result

_PRINTED_FACTS = ("doubtful_slices", "prototype", "coil", "selection", "zones", "device", "notes")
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
    parser.add_argument("--sectors", action="store_true", help="write the PI-RADS sectors too; implies --zones")
    add_lesion_options(parser, "this scan")


def run(args: argparse.Namespace) -> int:
    from AtlasReplayLib.cli.lesions import describe_all, read_lesions

    masks = read_lesions(args)
    result = _segment(args)
    findings = result.findings(psa=args.psa, lesions=describe_all(result, masks, args, "Lesion"))
    written = []
    for path in args.output:  # each was checked before the work
        is_transform = output_ending(path) in TRANSFORM_ENDINGS
        written += (
            result.save(path, overwrite=True)
            if is_transform
            else findings.save(path, sectors=args.sectors, overwrite=True)
        )
    if args.json:
        facts = {name: getattr(result, name) for name in _PRINTED_FACTS} | {"seconds": round(result.seconds, 3)}
        facts |= {"scores": {name: round(score, 4) for name, score in result.scores.items()}}
        facts |= {"sectors": result.sectors.names} if args.sectors else {}
        print(json.dumps(findings.as_dict() | facts | {"outputs": list(map(str, written))}, indent=2))
        return 0
    print(f"Verdict: {result.verdict}", *(f"  - {reason}" for reason in result.reasons), sep="\n")
    print(findings.text())
    if result.doubtful_slices:
        print(f"Slices to check first, counted from 0: {', '.join(map(str, result.doubtful_slices))}.")
    print(f"Prototype: {result.prototype} ({result.coil} coil), {_SELECTIONS[result.selection]}.")
    print(*result.notes, *(f"Wrote {path}" for path in written), sep="\n")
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
        require_output(path, scan, overwrite=args.overwrite, inputs=[args.model or SHIPPED_MODEL, *args.lesion])
    contents = read_model(args.model)
    select(contents.prototypes, name=args.prototype, coil=args.coil, tagged_coil=None)

    from AtlasReplayLib.segmentation.model import Model

    options = {name: getattr(args, name) for name in ("coil", "prototype", "inside")}
    return Model(contents, device=args.device).segment(
        scan, zones=args.zones or args.sectors or bool(args.lesion), **options
    )

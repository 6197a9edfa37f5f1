"""`atlas-replay convert`: a mask that exists already, in other formats."""

import argparse
from pathlib import Path

from AtlasReplayLib.cli.options import add_labels_option, add_output_options, add_reading_options
from AtlasReplayLib.export.endings import MASK_ENDINGS, output_ending


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    summary = "Write an existing mask in another format, on its scan's grid."
    parser = subparsers.add_parser("convert", help=summary, description=summary)
    parser.add_argument("mask", type=Path, help="label map, .seg.nrrd, DICOM SEG or RTSTRUCT")
    parser.add_argument("--scan", type=Path, required=True, help="the scan that it was drawn on")
    add_output_options(parser, MASK_ENDINGS)
    add_reading_options(parser)
    add_labels_option(parser)


def run(args: argparse.Namespace) -> int:
    from AtlasReplayLib.export.outputs import require_output, write_segmentation
    from AtlasReplayLib.imaging.formats import files_of_image
    from AtlasReplayLib.imaging.reading import open_scan
    from AtlasReplayLib.masks.mask_files import read_segmentation

    scan = open_scan(args.scan, series=args.series, channel=args.channel)
    segmentation = read_segmentation(args.mask, scan, labels=args.labels)
    for path in args.output:
        output_ending(path, MASK_ENDINGS)
        require_output(path, scan, overwrite=args.overwrite, inputs=files_of_image(args.mask))
    for path in args.output:
        for written in write_segmentation(segmentation, scan, path, overwrite=args.overwrite):
            print(f"Wrote {written}")
    return 0

"""`atlas-replay demo`"""

import argparse
from pathlib import Path

from AtlasReplayLib.cli.options import add_model_options
from AtlasReplayLib.files import name_suffixes, require_writable

_FILES = ("synthetic-scan{}.nii.gz", "synthetic-mask{}.nii.gz", "synthetic-overlay{}.png")


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "demo",
        help="segment a synthetic scan",
        description="Segment a synthetic scan made from a prototype, and write the scan, its mask and a picture.",
    )
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("atlas-replay-demo"), metavar="DIR", help="default: %(default)s"
    )
    add_model_options(parser)


def run(args: argparse.Namespace) -> int:
    scan_path, mask_path, picture_path = _unused_paths(args.output)
    require_writable(scan_path)

    from AtlasReplayLib.imaging.writing import write_image
    from AtlasReplayLib.segmentation.demo import demo_scan
    from AtlasReplayLib.segmentation.model import Model

    scan, _ = demo_scan(args.model)
    result = Model.load(args.model, device=args.device).segment(scan)
    write_image(scan, scan_path)
    result.save(mask_path)
    result.save(picture_path)
    print("This scan is synthetic: a prototype, bent and given grain. It shows no patient.")
    print(
        f"Found {result.volume_ml:.1f} mL with {result.prototype} in {result.seconds:.2f} s. Verdict: {result.verdict}"
    )
    print(*result.reasons, *result.notes, *(f"Wrote {path}" for path in (scan_path, mask_path, picture_path)), sep="\n")
    return 0


def _unused_paths(folder: Path) -> list[Path]:
    """A user may have edited an earlier demo's mask, so a second run numbers its files."""
    choices = ([folder / name.format(suffix) for name in _FILES] for suffix in name_suffixes())
    return next(paths for paths in choices if not any(path.exists() for path in paths))

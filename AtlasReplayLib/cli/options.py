"""Options that several commands share."""

import argparse
from pathlib import Path
from typing import Any

from AtlasReplayLib.export.endings import OUTPUT_ENDINGS
from AtlasReplayLib.names import COILS, DEVICES

COHORT_HELP = "an nnU-Net or Decathlon folder, a folder of scan and mask pairs, or a CSV list"


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", type=Path, metavar="FILE", help="model file (default: the shipped one)")
    add_device_option(parser)


def add_device_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=DEVICES, default="auto", help="where to compute (default: auto)")


def add_output_options(parser: argparse.ArgumentParser, endings: tuple[str, ...] = OUTPUT_ENDINGS) -> None:
    about = f"file to write, in the format of its ending ({' '.join(endings)}); repeat for several"
    parser.add_argument("-o", "--output", type=Path, action="append", required=True, metavar="FILE", help=about)
    parser.add_argument("--overwrite", action="store_true", help="replace an output even if it may hold edits")


def add_report_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--psa", type=psa_value, metavar="X", help="PSA in ng/mL, for the PSA density")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def psa_value(typed: str) -> float:
    return float(typed.replace(",", "."))


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--series", help="number, description or UID of a DICOM series (default: the axial T2)")
    parser.add_argument("--channel", type=int, metavar="N", help="volume of a 4D scan, counted from 0")


def add_scan_options(parser: argparse.ArgumentParser) -> None:
    """Add what `segment` and `batch` can be told about reading and segmenting a scan."""
    add_reading_options(parser)
    selection = parser.add_mutually_exclusive_group()
    selection.add_argument(
        "--coil", type=str.lower, choices=COILS, help="coil type (default: from the DICOM tags, else the best match)"
    )
    selection.add_argument("--prototype", metavar="NAME", help="use this prototype; `info` lists them")
    parser.add_argument("--zones", action="store_true", help="label the peripheral (1) and transition (2) zones")


def add_labels_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--labels", metavar="TEXT", help='what the labels mean, as in "1=peripheral,2=transition"')


def add_learning_options(parser: argparse.ArgumentParser, default_steps: int) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL", help="the new .safetensors file")
    parser.add_argument("--steps", type=int, default=default_steps, metavar="N", help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    parser.add_argument("--coil", type=str.lower, choices=COILS, help="the scans' coil type")
    add_labels_option(parser)
    parser.add_argument(
        "--public-data",
        action="store_true",
        help="store a plain average and learn every weight, which gives the scans away; never for your own patients",
    )


def learning_arguments(args: argparse.Namespace) -> dict[str, Any]:
    """Return the keyword arguments that `train` and `finetune` share."""
    return {name: getattr(args, name) for name in ("steps", "seed", "coil", "labels", "public_data", "device")}


def add_lesion_options(parser: argparse.ArgumentParser, drawn_on: str) -> None:
    about = f"a lesion's mask, drawn on {drawn_on}; repeat for several"
    parser.add_argument("--lesion", type=Path, action="append", default=[], metavar="MASK", help=about)
    about = "your category for each lesion, in their order"
    parser.add_argument("--pirads", type=int, choices=range(1, 6), action="append", default=[], help=about)

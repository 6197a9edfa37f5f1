"""`atlas-replay info`"""

import argparse
import json
from dataclasses import asdict

from AtlasReplayLib import __version__
from AtlasReplayLib.cli.options import add_model_options
from AtlasReplayLib.learning.history import exposure, history_line


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "info", help="list a model's prototypes and lineage", description="List a model's prototypes and lineage."
    )
    add_model_options(parser)
    parser.add_argument("--json", action="store_true", help="print as JSON")


def run(args: argparse.Namespace) -> int:
    from AtlasReplayLib.segmentation.model_file import read_model

    model = read_model(args.model)
    prototypes = model.prototypes.values()
    if args.json:
        listed = [
            {"name": p.name, "coil": p.coil, "zones": p.has_zones, "scans": p.scan_count, "public_data": p.public}
            for p in prototypes
        ]
        facts: dict[str, object] = {
            "version": __version__,
            "format_version": model.format_version,
            "spec": asdict(model.spec),
            "fingerprint": model.fingerprint,
        }
        facts |= {"prototypes": listed, "thresholds": model.thresholds, "history": model.history}
        facts |= {"warnings": exposure(model.history)}
        print(json.dumps(facts, indent=2))
        return 0
    print(f"AtlasReplay {__version__}, model {model.fingerprint[:12]}\nPrototypes:")
    for p in prototypes:
        kind = "texture of public data" if p.public else "borrowed texture"
        kind += ", fine-tuned norms" * bool(p.norms)
        print(f"  {p.name}: {p.coil} coil, {'with' if p.has_zones else 'no'} zones, {p.scan_count} scans, {kind}")
    print("Lineage:", *(f"  {history_line(entry)}" for entry in model.history), *exposure(model.history), sep="\n")
    return 0

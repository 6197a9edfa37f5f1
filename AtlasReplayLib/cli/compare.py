"""`atlas-replay compare`: two scans of one patient in; the change, carried lesions and a report out."""

import argparse
import json
from pathlib import Path

from AtlasReplayLib.cli.options import add_lesion_options, add_model_options, add_report_options, psa_value

_OUTPUTS = ("report.pdf", "current.seg.nrrd", "prior-registered.nii.gz", "current-to-prior.h5")


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    summary = "Compare a scan with the same patient's prior one."
    parser = subparsers.add_parser("compare", help=summary, description=summary)
    for name in ("prior", "current"):
        parser.add_argument(name, type=Path, help=f"the {name} scan or DICOM study")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help=f"for {', '.join(_OUTPUTS)}")
    parser.add_argument("--overwrite", action="store_true", help="replace those files")
    add_lesion_options(parser, "the prior scan")
    parser.add_argument("--prior-psa", type=psa_value, metavar="X", help="PSA at the prior exam, in ng/mL")
    add_report_options(parser)
    add_model_options(parser)


def run(args: argparse.Namespace) -> int:
    import SimpleITK as sitk

    import AtlasReplayLib as library
    from AtlasReplayLib.cli.lesions import describe_all, read_lesions
    from AtlasReplayLib.export.outputs import require_output
    from AtlasReplayLib.export.transform import encode_transform
    from AtlasReplayLib.files import write_file
    from AtlasReplayLib.imaging.writing import write_image

    masks, scans = read_lesions(args), [library.open_scan(path) for path in (args.prior, args.current)]
    page, segments, registered, transform = paths = [args.output / name for name in _OUTPUTS]
    for path in paths:
        require_output(path, scans[1], overwrite=args.overwrite, inputs=[*scans[0].files, *args.lesion])
    model = library.Model.load(args.model, device=args.device)
    prior, current = (model.segment(scan, zones=True) for scan in scans)
    change = library.compare(prior, current, prior_psa=args.prior_psa, psa=args.psa)
    lesions = describe_all(current, [change.carry(mask) for mask in masks], args, "Prior lesion")
    findings = current.findings(lesions=lesions, change=change)
    for path in (page, segments):
        findings.save(path, overwrite=True)
    write_image(sitk.Resample(prior.scan.image, current.scan.image, change.transform), registered)
    write_file(transform, encode_transform(change.transform, ".h5", model.fingerprint))
    if args.json:
        verdict = {"verdict": change.verdict, "reasons": [*change.reasons, *current.reasons]}
        print(
            json.dumps(findings.as_dict() | change.as_dict() | verdict | {"outputs": list(map(str, paths))}, indent=2)
        )
    else:
        print(f"Verdict: {change.verdict}", findings.text(), *(f"Wrote {path}" for path in paths), sep="\n")
    return 0

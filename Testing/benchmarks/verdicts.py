"""How often `ok` is wrong on degraded scans, and whether the doubtful slices are the bad ones.

PYTHONPATH=Testing python -m benchmarks.verdicts COHORT... [--model FILE] [--split all]
"""

import numpy as np
from benchmarks.cases import model_and_cases
from library import spoiling
from library.hospital_files import voxels_of

from AtlasReplayLib import AtlasReplayError
from AtlasReplayLib.learning.metrics import dice

LIKE_TRAINING = {
    "Pixels reset to 1 mm": (spoiling.spacing_reset,),
    "Pixel spacing doubled": (spoiling.with_spacing, (2, 2, 1)),
    "Slice spacing halved": (spoiling.with_spacing, (1, 1, 0.5)),
    "Motion of 2 mm": (spoiling.moved_between_shots, 2),
    "Motion of 4 mm": (spoiling.moved_between_shots, 4),
    "Noise": (spoiling.noisy, 0.35),
    "Urine for a gland": (spoiling.filled_with_urine,),
    "Pitched by 20 degrees": (spoiling.pitched, 20),
}
KEPT_OUT = {
    "Slices sorted by name": (spoiling.sorted_by_name,),
    "Slices twice as thick": (spoiling.thick_slices,),
    "Passes 5 mm apart": (spoiling.moved_between_passes, 5),
    "Wrap-around": (spoiling.wrapped_around,),
    "Stripes": (spoiling.striped,),
    "Signal void": (spoiling.with_signal_void, 32),
    "Few phase lines": (spoiling.with_few_lines,),
}


def judged(model, case, spoil=None, *arguments):
    """Return the result, or None for a refusal, and whether it is wrong."""
    scan, gland = spoil(case.scan, case.gland, *arguments) if spoil else (case.scan, case.gland)
    try:
        result = model.segment(scan)
    except AtlasReplayError:
        return None, True
    true_ml = voxels_of(case.gland).sum() * np.prod(case.scan.GetSpacing()) / 1000
    is_off = dice(voxels_of(result.mask) > 0, voxels_of(gland) > 0) < 0.8 or abs(result.volume_ml / true_ml - 1) > 0.3
    return result, is_off or spoil is spoiling.filled_with_urine


def report_slices(cases, results):
    flagged = gland_slices = bad = found = 0
    for case, result in zip(cases, results, strict=True):
        mask, truth = voxels_of(result.mask) > 0, voxels_of(case.gland) > 0
        poor = {index for index in range(len(mask)) if dice(mask[index], truth[index]) < 0.75}
        flagged, gland_slices = flagged + len(result.doubtful_slices), gland_slices + mask.any(axis=(1, 2)).sum()
        bad, found = bad + len(poor), found + len(poor & set(result.doubtful_slices))
    print(f"Doubtful slices: {flagged / gland_slices:.0%} of the gland's, holding {found} of {bad} under Dice 0.75")


def main():
    model, cases = model_and_cases(__doc__)
    clean = [judged(model, case) for case in cases]
    report_slices(cases, [result for result, _ in clean])
    totals = np.zeros(2, int)
    print("| Scans | Wrong or refused | `ok` | Wrong and `ok` |\n|---|---|---|---|")
    for name, spoiler in {"Clean": None, **LIKE_TRAINING, **KEPT_OUT}.items():
        outcomes = [judged(model, case, *spoiler) for case in cases] if spoiler else clean
        is_ok = np.array([bool(result) and result.verdict == "ok" for result, _ in outcomes])
        is_wrong = np.array([wrong for _, wrong in outcomes])
        totals += is_ok.sum(), (is_ok & is_wrong).sum()
        print(f"| {name} | {is_wrong.sum()} | {is_ok.sum()} | {(is_ok & is_wrong).sum()} |", flush=True)
    print(f"{len(cases)} scans of each kind. {totals[1]} of {totals[0]} ok results are wrong.")


if __name__ == "__main__":
    main()

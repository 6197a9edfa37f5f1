"""The coil type under a flattened glare and a pitch, and how much of a painted lesion stays peripheral.

PYTHONPATH=Testing python -m benchmarks.anatomy COHORT... [--model FILE] [--split all]
"""

import numpy as np
from benchmarks.cases import model_and_cases
from library import spoiling
from library.hospital_files import voxels_of

VARIANTS = {
    "as they are": lambda scan, gland: (scan, gland),
    "glare flattened": spoiling.glare_flattened,
    "pitched by 12 degrees": lambda scan, gland: spoiling.pitched(scan, gland, 12),
}


def main():
    model, cases = model_and_cases(__doc__)
    for name, change in VARIANTS.items():
        wrong = [case.name for case in cases if model.segment(change(case.scan, case.gland)[0]).coil != case.coil]
        print(f"Coil type, {name}: right on {len(cases) - len(wrong)} of {len(cases)}", *wrong, flush=True)
    shares = []
    for case in (case for case in cases if voxels_of(case.labels).max() == 2):
        for side in (-1, 1):
            scan, lesion = spoiling.with_lesion(case.scan, case.labels, side)
            shares.append((voxels_of(model.segment(scan, zones=True).mask)[lesion] == 1).mean())
    if shares:
        print(
            f"Peripheral share of {len(shares)} lesions of 20 mm: mean {np.mean(shares):.0%}, least {min(shares):.0%}"
        )


if __name__ == "__main__":
    main()

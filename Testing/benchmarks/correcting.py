"""What a simulated user gains with border points, and what a refit costs.

PYTHONPATH=Testing python -m benchmarks.correcting COHORT... [--model FILE]
"""

import numpy as np
from benchmarks.cases import model_and_cases
from library.masks import dice_in_patient_space, outline_mm, worst_border_point
from scipy.spatial import KDTree


def main():
    model, cases = model_and_cases(__doc__)
    dices, misses_mm, ratios = [], [], []
    for case in cases:
        result = automatic = model.segment(case.scan)
        dices.append([dice_in_patient_space(result.mask, case.gland)])
        for _ in range(10):
            result = result.refine(worst_border_point(result.mask, case.gland))
            dices[-1].append(dice_in_patient_space(result.mask, case.gland))
            ratios.append(result.seconds / automatic.seconds)
        misses_mm += KDTree(outline_mm(result.mask)).query(result.points)[0].tolist()
    gains = np.subtract(dices, np.array(dices)[:, :1])
    print("| Points | Dice | Mean gain | Least gain |\n|---|---|---|---|")
    for count in (0, 1, 3, 5, 10):
        own = gains[:, count]
        print(f"| {count} | {np.mean(dices, axis=0)[count]:.3f} | {own.mean():.3f} | {own.min():.3f} |")
    within = np.mean(np.less_equal(misses_mm, 1))
    print(f"{within:.0%} of the points lie within 1 mm of the mask's outline; the farthest {max(misses_mm):.1f} mm.")
    print(f"A refit takes {np.median(ratios):.2f} times a segmentation's time.")


if __name__ == "__main__":
    main()

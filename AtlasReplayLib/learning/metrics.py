"""How near a mask is to the reference, on the scan's own grid."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, special


def dice(first: np.ndarray, second: np.ndarray) -> float:
    """Return the overlap of two boolean masks; two empty masks agree."""
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return float(2 * np.count_nonzero(first & second) / total) if total else 1.0


def paired_interval(differences: Sequence[float]) -> tuple[float, float] | None:
    """Return Student's 95% interval of the mean, which one case does not have."""
    if (count := len(differences)) < 2:
        return None
    mean, reach = np.mean(differences), special.stdtrit(count - 1, 0.975) * np.std(differences, ddof=1) / count**0.5
    return float(mean - reach), float(mean + reach)


def judged(interval: tuple[float, float] | None) -> Literal["better", "worse", "not shown"]:
    low, high = interval or (0, 0)
    return "better" if low > 0 else "worse" if high < 0 else "not shown"


def auc(higher: ArrayLike, lower: ArrayLike) -> float:
    """Return how often a value of the first kind exceeds one of the second. Ties count half."""
    return float((np.sign(np.reshape(higher, (-1, 1)) - np.ravel(lower)).mean() + 1) / 2)


def volume_error_percent(predicted: np.ndarray, truth: np.ndarray) -> float:
    """Return the signed error: positive where the prediction is too large."""
    return float(100 * (np.count_nonzero(predicted) / np.count_nonzero(truth) - 1))


def surface_distances_mm(first: np.ndarray, second: np.ndarray, spacing_mm: tuple[float, ...]) -> tuple[float, float]:
    """Return the 95th percentile and the mean of the distances between edge voxels, both ways pooled.

    `spacing_mm` is in the arrays' axis order. Both figures are NaN where a mask is empty.
    """
    if not (first.any() and second.any()):
        return math.nan, math.nan
    (around,) = ndimage.find_objects((first | second).view(np.uint8))
    edges = [mask & ~ndimage.binary_erosion(mask) for mask in (first[around], second[around])]
    distances = np.concatenate(
        [ndimage.distance_transform_edt(~to, sampling=spacing_mm)[start] for start, to in (edges, edges[::-1])]
    )
    return float(np.percentile(distances, 95)), float(distances.mean())

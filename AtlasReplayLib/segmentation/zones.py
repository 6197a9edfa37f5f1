"""Ridding the zones of the specks and slivers that a thin rim leaves on a scan's voxels."""

import numpy as np
from scipy import ndimage

MOST_PERIPHERAL_PIECES = 3
SMALLEST_ISLAND_MM2 = 10.0
_THINNEST_TRANSITION_MM = 2.5
_IN_PLANE = ndimage.generate_binary_structure(3, 1) * np.array([False, True, False])[:, None, None]


def cleaned(peripheral: np.ndarray, gland: np.ndarray, pixel_mm: tuple[float, float]) -> np.ndarray:
    """Return the peripheral zone of a gland. Both are booleans whose first axis runs across the axial slices."""
    fewest_pixels = SMALLEST_ISLAND_MM2 / (pixel_mm[0] * pixel_mm[1])
    peripheral = _without_islands(peripheral & gland, fewest_pixels)
    window = [1, *(2 * round(_THINNEST_TRANSITION_MM / size_mm / 2) + 1 for size_mm in pixel_mm)]
    transition = gland & ~peripheral
    # Where both zones are thin, as at the gland's tips, there is nothing for a sliver to lie outside of.
    thin = transition & ~ndimage.maximum_filter(ndimage.minimum_filter(transition, window), np.add(window, [0, 2, 2]))
    peripheral = ndimage.binary_propagation(peripheral, _IN_PLANE, peripheral | thin)
    specks = gland & ~peripheral & ~_without_islands(gland & ~peripheral, fewest_pixels)
    pieces, _ = ndimage.label(ndimage.binary_propagation(peripheral, _IN_PLANE, peripheral | specks))
    return np.isin(pieces, 1 + np.argsort(-np.bincount(pieces.ravel())[1:])[:MOST_PERIPHERAL_PIECES])


def _without_islands(zone: np.ndarray, fewest_pixels: float) -> np.ndarray:
    islands, _ = ndimage.label(zone, _IN_PLANE)
    return zone & (np.bincount(islands.ravel()) >= fewest_pixels)[islands]

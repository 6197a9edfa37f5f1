"""Points that a user gives, in LPS millimetres."""

import numpy as np
from numpy.typing import ArrayLike

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.scan import Scan

LPS_REMINDER = "Points are LPS millimetres; for Slicer's RAS, negate the first two."


def as_points(given: ArrayLike) -> np.ndarray:
    """Return one point, or any number, as rows."""
    try:
        points_mm = np.asarray(given, float)
    except (TypeError, ValueError):
        points_mm = np.array([np.nan])
    if points_mm.size and not (points_mm.ndim in (1, 2) and points_mm.shape[-1] == 3 and np.isfinite(points_mm).all()):
        raise AtlasReplayError(f"Give each point as three numbers. {LPS_REMINDER}")
    return points_mm.reshape(-1, 3)


def point_in(scan: Scan, given: ArrayLike) -> np.ndarray:
    indices = scan.geometry.to_indices(points_mm := as_points(given))
    if len(points_mm) != 1 or (indices < -0.5).any() or (indices > np.subtract(scan.geometry.size, 0.5)).any():
        raise AtlasReplayError(f"Give one point that lies in the scan. {LPS_REMINDER}")
    return points_mm[0]

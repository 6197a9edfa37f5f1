"""What the speed benchmarks share."""

import subprocess
import sys
import time
from statistics import median

import numpy as np
import SimpleITK as sitk

ATLAS_REPLAY = (sys.executable, "-m", "AtlasReplayLib")


def seconds(work, repeats=3):
    """Return the median, which leaves a first call's imports out."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return median(times)


def command(*arguments):
    subprocess.run([*ATLAS_REPLAY, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def regridded(scan, size, spacing_mm=None, pixel_type=sitk.sitkUnknown):
    """Return the scan on another grid around the same middle. By default it covers as much."""
    spacing_mm = np.multiply(scan.GetSpacing(), scan.GetSize()) / size if spacing_mm is None else np.array(spacing_mm)
    middle_mm = scan.TransformContinuousIndexToPhysicalPoint((np.subtract(scan.GetSize(), 1) / 2).tolist())
    origin_mm = middle_mm - np.reshape(scan.GetDirection(), (3, 3)) @ (np.subtract(size, 1) / 2 * spacing_mm)
    grid = (origin_mm.tolist(), spacing_mm.tolist(), scan.GetDirection())
    return sitk.Resample(scan, list(size), sitk.Transform(), sitk.sitkLinear, *grid, 0, pixel_type)


def print_table(corner, columns):
    """`columns` maps each heading to its cells by row."""
    print("|", " | ".join([corner, *columns]), "|\n" + "|---" * (len(columns) + 1) + "|")
    for row in dict.fromkeys(row for cells in columns.values() for row in cells):
        print("|", " | ".join([row, *(cells.get(row, "-") for cells in columns.values())]), "|")

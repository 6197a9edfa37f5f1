"""Each feature from Python and as a command, in multiples of segmenting the same scan in the same way.

PYTHONPATH=Testing python -m benchmarks.features SCAN...

The last scan is also timed with ten times its voxels, and beside a program that keeps one core busy.
"""

import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from benchmarks.timing import command, print_table, regridded, seconds
from library.masks import outline_mm

from AtlasReplayLib import Model, compare, open_scan
from AtlasReplayLib.export.endings import DICOM_ENDINGS
from AtlasReplayLib.imaging.writing import write_image

ENDINGS = (".nii.gz", ".seg.nrrd", ".dcm", ".rtstruct.dcm", ".stl", ".png", ".slices.png", ".h5", ".pdf", ".sr.dcm")


def from_python(model, path, folder):
    scan = open_scan(path)
    result = model.segment(scan, zones=True)
    border_mm = outline_mm(result.mask)
    point_mm = border_mm[border_mm[:, 0].argmax()]
    features = {
        "Segment": lambda: model.segment(scan),
        "Read": lambda: open_scan(path),
        "Segment with zones": lambda: model.segment(scan, zones=True),
        "Measure": result.measure,
        "Refine": lambda: result.refine([point_mm + np.array([4, 0, 0])]),
        "Sectors": lambda: replace(result).sectors,
        "Describe a lesion": lambda: result.describe(point_mm - np.array([6, 0, 0])),
        "Compare": lambda: compare(result, result),
    }
    for ending in (each for each in ENDINGS if scan.dicom or each not in DICOM_ENDINGS):
        features[f"Save `{ending}`"] = partial(result.save, folder / f"saved{ending}", overwrite=True)
    for ending in (".seg.nrrd", *[".dcm"] * bool(scan.dicom)):
        save = partial(result.findings().save, folder / f"sectors{ending}", sectors=True, overwrite=True)
        features[f"Save sectors as `{ending}`"] = save
    return {name: seconds(work) for name, work in features.items()}


def as_commands(path, folder):
    segment = ("segment", path, "--overwrite", "-o")
    mask, other = folder / "mask.nii.gz", folder / ("mask.dcm" if path.is_dir() else "mask.stl")
    commands = {
        "`segment`": (*segment, mask),
        "`segment --sectors`, with the report": (*segment, folder / "a.seg.nrrd", "-o", folder / "a.pdf", "--sectors"),
        "`measure`": ("measure", mask),
        "`convert`, to SEG or STL": ("convert", mask, "--scan", path, "--overwrite", "-o", other),
        "`compare`": ("compare", path, path, "--overwrite", "-o", folder / "change"),
    }
    return {name: seconds(partial(command, *arguments), 1) for name, arguments in commands.items()}


def as_multiples(times):
    unit = next(iter(times.values()))
    return {name: f"{time:.2f} s" if time is unit else f"{time / unit:.2f}" for name, time in times.items()}


def slowdown_beside_a_busy_core(model, scan):
    alone = seconds(lambda: model.segment(scan), 7)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            return seconds(lambda: model.segment(scan), 7) / alone
        finally:
            busy.kill()


def main():
    model, paths = Model.load(), list(map(Path, sys.argv[1:]))
    last, python, commands = open_scan(paths[-1]).image, {}, {}
    with tempfile.TemporaryDirectory() as temporary:
        size = np.rint(np.multiply(last.GetSize(), (10**0.5, 10**0.5, 1))).astype(int).tolist()
        write_image(regridded(last, size), large := Path(temporary, "large.nii.gz"))
        for path in (*paths, large):
            heading = " x ".join(map(str, open_scan(path).image.GetSize()))
            folder = Path(tempfile.mkdtemp(dir=temporary))
            python[heading] = as_multiples(from_python(model, path, folder))
            commands[heading] = as_multiples(as_commands(path, folder))
    print_table("From Python", python)
    print_table("As a command", commands)
    print(f"Beside a busy core: {slowdown_beside_a_busy_core(model, last):.2f} times as long")


if __name__ == "__main__":
    main()

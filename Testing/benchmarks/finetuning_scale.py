"""Fine-tuning's memory on a large cohort, and segmenting with a large atlas. Linux only.

PYTHONPATH=Testing python -m benchmarks.finetuning_scale COHORT

The cohort's scans are repeated, each time under another shading, up to 10 and to 200.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from AtlasReplayLib import Model
from AtlasReplayLib.imaging.writing import write_image
from AtlasReplayLib.learning.cohort.layouts import open_cohort
from AtlasReplayLib.segmentation.model_file import read_model, write_model


def write_cases(cases, count, folder):
    folder.mkdir()
    random = np.random.default_rng(0)
    for index, labelled in zip(range(count), cycle(cases)):
        voxels = sitk.GetArrayViewFromImage(labelled.scan.image)
        shading = ndimage.zoom(random.uniform(0.5, 1.5, (5, 5)), np.divide(voxels.shape[1:], 5), order=1)
        scan = sitk.GetImageFromArray((voxels * shading).astype(np.int16))
        scan.CopyInformation(labelled.scan.image)
        write_image(scan, folder / f"{index}.nii")
        write_image(labelled.gland, folder / f"{index}_mask.nii")


def finetuning_peak_mb(folder):
    command = [sys.executable, "-m", "AtlasReplayLib", "finetune", folder, "-o", folder / "model", "--steps", "6"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path)
    cohort = open_cohort(parser.parse_args().cohort)
    cases = [cohort.load(entry) for entry in cohort.entries]
    with tempfile.TemporaryDirectory() as temporary:
        for count in (10, 200):
            write_cases(cases, count, folder := Path(temporary, str(count)))
            print(f"Fine-tuning on {count} scans: {finetuning_peak_mb(folder):.0f} MB at the peak", flush=True)
        shipped = read_model()
        for count in (4, 20):
            copies = zip(map(str, range(count)), cycle(shipped.prototypes.values()))
            path = Path(temporary, f"{count}.safetensors")
            write_model(replace(shipped, prototypes={name: replace(one, name=name) for name, one in copies}), path)
            model = Model.load(path)
            seconds = np.median([model.segment(labelled.scan.image).seconds for labelled in cases[:8]])
            print(f"{count} prototypes: {seconds:.2f} s a scan, {path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()

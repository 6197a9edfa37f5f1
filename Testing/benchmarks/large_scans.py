"""Whether time and memory at many times the voxels grow faster than reading and writing them. Linux only.

python Testing/benchmarks/large_scans.py [--factor 10] [SCAN]

The scan, or the synthetic demo scan, is resampled to finer pixels. Exit status 1 means a missed target.
"""

import argparse
import multiprocessing
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from AtlasReplayLib import read_scan
from AtlasReplayLib.imaging.writing import write_image
from AtlasReplayLib.segmentation.demo import demo_scan

REPEATS = 3


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scan", nargs="?", type=Path)
    parser.add_argument("--factor", type=float, default=10)
    args = parser.parse_args()
    scan = read_scan(args.scan) if args.scan else demo_scan()[0]
    costs = {}
    print(f"{'':<22}{'voxels':>14}{'seconds':>10}{'peak MB':>10}")
    with tempfile.TemporaryDirectory() as folder:
        for size, image in (("usual", scan), ("large", finer(scan, args.factor))):
            write_image(image, path := Path(folder, f"{size}.nii.gz"))
            for job in ("read and write", "whole run"):
                with multiprocessing.get_context("spawn").Pool(1) as fresh_process:
                    seconds, peak_mb = costs[job, size] = fresh_process.apply(cost_of, (job, path))
                print(f"{job + ', ' + size:<22}{image.GetNumberOfPixels():>14,}{seconds:>10.3f}{peak_mb:>10.0f}")
    files, whole = (np.divide(costs[job, "large"], costs[job, "usual"]) for job in ("read and write", "whole run"))
    for index, name in enumerate(("Time", "Memory")):
        print(f"{name} grows {whole[index]:.2f} times (target: at most {files[index]:.2f}, as reading and writing)")
    return int((whole > files).any())


def finer(scan: sitk.Image, factor: float) -> sitk.Image:
    size = np.rint(np.multiply(scan.GetSize(), (factor**0.5, factor**0.5, 1))).astype(int)
    spacing = np.multiply(scan.GetSpacing(), scan.GetSize()) / size
    grid = (scan.GetOrigin(), spacing.tolist(), scan.GetDirection())
    return sitk.Resample(scan, size.tolist(), sitk.Transform(), sitk.sitkLinear, *grid)


def cost_of(job: str, path: Path) -> tuple[float, float]:
    """Return the best time in seconds, and the process's peak memory in MB."""
    if job == "whole run":
        from AtlasReplayLib import Model

        model = Model.load()
    seconds = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        scan = read_scan(path)
        mask = model.segment(scan).mask if job == "whole run" else scan != scan
        write_image(mask, path.with_name("mask.nii.gz"))
        seconds.append(time.perf_counter() - started)
        del scan, mask
    # Unlike getrusage, this does not inherit the parent's peak.
    return min(seconds), int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1000


if __name__ == "__main__":
    raise SystemExit(main())

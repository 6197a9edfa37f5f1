"""The peak memory of `atlas-replay segment` at the size limit. Linux only.

PYTHONPATH=Testing python -m benchmarks.large_scans SCAN
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import SimpleITK as sitk
from benchmarks.timing import print_table, regridded

from AtlasReplayLib import read_scan

LIMIT = (1024, 1024, 512)
SCANS = {
    "Pelvis, 16 bits": ((0.35, 0.35, 0.5), sitk.sitkInt16),
    "Pelvis, floats": ((0.35, 0.35, 0.5), sitk.sitkFloat32),
    "Whole body, 16 bits": ((0.5, 0.5, 3.5), sitk.sitkInt16),
}
# Unlike getrusage, this does not inherit the parent's peak.
MEASURED = """
from AtlasReplayLib.cli.main import program
assert program() == 0
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def peak_gb(scan, mask):
    command = [sys.executable, "-c", MEASURED, "segment", scan, "-o", mask, "--overwrite"]
    return f"{int(subprocess.check_output(command).split()[-1]) * 1024 / 1e9:.2f}"


def main():
    scan, peaks = read_scan(sys.argv[1]), {"`.nii.gz`": {}, "`.seg.nrrd`": {}}
    with tempfile.TemporaryDirectory() as folder:
        for name, grid in ({"As given": None} | SCANS).items():
            sitk.WriteImage(regridded(scan, LIMIT, *grid) if grid else scan, path := Path(folder, "scan.nii"))
            for ending, cells in peaks.items():
                cells[name] = peak_gb(path, Path(folder, "mask" + ending.strip("`")))
    print_table("GB, to", peaks)


if __name__ == "__main__":
    main()

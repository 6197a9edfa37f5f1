"""What a batch costs beside a plain loop over the library, and whether its memory stays flat.

python Testing/benchmarks/batch.py [--count 200] [SCAN...]

The scans, or the synthetic demo scan, are repeated up to the count. Exit status 1 means a missed target.
"""

import argparse
import statistics
import tempfile
import time
from itertools import cycle
from pathlib import Path

import psutil

from AtlasReplayLib import Model, read_scan
from AtlasReplayLib.batch.running import run_batch
from AtlasReplayLib.imaging.writing import write_image
from AtlasReplayLib.segmentation.demo import demo_scan

MOST_TIME_RATIO = 1.2
MOST_MEMORY_RATIO = 1.1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scans", nargs="*", type=Path)
    parser.add_argument("--count", type=int, default=200)
    args = parser.parse_args()
    model = Model.load()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        paths = write_inputs(args.scans, args.count, folder / "in")
        model.segment(read_scan(paths[0]))
        # Half of the loop on either side of the batch, so that a machine that slows down favours neither.
        loop_s = time_loop(model, paths[: args.count // 2], folder)
        batch_s, resident_mb = time_batch(model, folder)
        loop_s += time_loop(model, paths[args.count // 2 :], folder)
    quarter = max(1, args.count // 4)
    early_mb, late_mb = statistics.mean(resident_mb[quarter : 2 * quarter]), statistics.mean(resident_mb[-quarter:])
    print(f"{args.count} scans, file in to file out")
    print(f"Time a scan: loop {loop_s / args.count:.3f} s, batch {batch_s / args.count:.3f} s")
    print(f"  ratio {batch_s / loop_s:.2f} (target: at most {MOST_TIME_RATIO})")
    print(f"Memory: second quarter {early_mb:.0f} MB, last quarter {late_mb:.0f} MB")
    print(f"  ratio {late_mb / early_mb:.2f} (target: at most {MOST_MEMORY_RATIO})")
    return int(batch_s / loop_s > MOST_TIME_RATIO or late_mb / early_mb > MOST_MEMORY_RATIO)


def write_inputs(scans: list[Path], count: int, folder: Path) -> list[Path]:
    folder.mkdir()
    paths = [folder / f"{index:05}.nii.gz" for index in range(count)]
    for path, image in zip(paths, cycle([read_scan(scan) for scan in scans] or demo_scan()[:1])):
        write_image(image, path)
    return paths


def time_loop(model: Model, paths: list[Path], folder: Path) -> float:
    started = time.perf_counter()
    for path in paths:
        write_image(model.segment(read_scan(path)).mask, folder / path.name)
    return time.perf_counter() - started


def time_batch(model: Model, folder: Path) -> tuple[float, list[float]]:
    resident_mb: list[float] = []
    started = time.perf_counter()
    rows = run_batch(
        folder / "in",
        folder / "out",
        model=model,
        progress=lambda *_: resident_mb.append(psutil.Process().memory_info().rss / 1e6),
    )
    seconds = time.perf_counter() - started
    if failed := [row for row in rows if row.verdict == "failed"]:
        raise SystemExit(f"{failed[0].scan} failed, so the times do not compare: {failed[0].reasons[0]}")
    return seconds, resident_mb


if __name__ == "__main__":
    raise SystemExit(main())

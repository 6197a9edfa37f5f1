"""A batch's scans a second beside a plain loop's, whether its memory stays flat, and its growth on Dask.

PYTHONPATH=Testing python -m benchmarks.batch SCAN... [--count 200]

The scans are repeated up to the count.
"""

import argparse
import tempfile
from itertools import cycle
from pathlib import Path
from statistics import mean

import psutil
from benchmarks.timing import seconds
from distributed import LocalCluster

from AtlasReplayLib import Model, read_scan, run_batch
from AtlasReplayLib.imaging.writing import write_image


def write_inputs(scans, count, folder):
    paths = [folder / f"{index:05}.nii.gz" for index in range(count)]
    for path, image in zip(paths, cycle(map(read_scan, scans))):
        write_image(image, path)
    return paths


def batch(source, **options):
    with tempfile.TemporaryDirectory() as output:
        assert all(row.verdict != "failed" for row in run_batch(source, output, **options))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scans", nargs="+", type=Path)
    parser.add_argument("--count", type=int, default=200)
    args, model, resident = parser.parse_args(), Model.load(), []
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        paths = write_inputs(args.scans, args.count, folder / "in")
        write_inputs(args.scans, 2, folder / "warm-up")

        def loop(some):
            return seconds(lambda: [model.segment(path).save(folder / path.name) for path in some], 1)

        def note_memory(*_):
            resident.append(psutil.Process().memory_info().rss)

        model.segment(paths[0])
        # Half of the loop on either side of the batch, so that a machine that slows down favours neither.
        loop_s = loop(paths[: args.count // 2])
        batch_s = seconds(lambda: batch(folder / "in", model=model, progress=note_memory), 1)
        loop_s += loop(paths[args.count // 2 :])
        quarter = args.count // 4
        early, late = mean(resident[-3 * quarter : -2 * quarter]), mean(resident[-quarter:])
        print(f"A batch does {loop_s / batch_s:.2f} times a plain loop's scans a second, {args.count / batch_s:.1f}")
        print(f"Its last quarter takes {late / early:.2f} times the memory of its second, {late / 1e6:.0f} MB")
        for workers in (1, 2):
            with LocalCluster(n_workers=workers, threads_per_worker=1, dashboard_address=None) as cluster:
                address = cluster.scheduler_address
                batch(folder / "warm-up", scheduler=address)
                cluster_s = seconds(lambda address=address: batch(folder / "in", scheduler=address), 1)
            print(f"Dask with {workers} one-core workers: {loop_s / cluster_s:.2f} times the loop's")


if __name__ == "__main__":
    main()

"""AtlasReplay, TAPS and a classical registration on the same test scans, in one run and one table.

    PYTHONPATH=Testing python -m benchmarks.peers COHORT... --taps-python PATH

docs/performance.md says how to install the peers. Each tool runs in processes of its own, one at a time.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean

from AtlasReplayLib.imaging.reading import read_image
from AtlasReplayLib.learning.cohort.layouts import open_cohort
from AtlasReplayLib.learning.evaluation import score_mask, summary

RUNNER = Path(__file__).with_name("peer_runner.py")


@dataclass
class Costs:
    loaded_seconds: list = field(default_factory=list)
    command_seconds: list = field(default_factory=list)
    peak_mb: float = 0

    def run(self, *command):
        """Run a command to its end, and return its output and wall time."""
        started = time.perf_counter()
        with subprocess.Popen([str(part) for part in command], stdout=subprocess.PIPE, text=True) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"Failed: {command}")
        self.peak_mb = max(self.peak_mb, usage.ru_maxrss / 1024)
        return output, time.perf_counter() - started

    def run_tool(self, python, tool, jobs):
        output, seconds = self.run(python, RUNNER, tool, json.dumps(jobs))
        self.loaded_seconds += json.loads(output.splitlines()[-1])
        return seconds


def measure(cases, folder, taps_python):
    jobs = {
        tool: [(str(entry.scans[0]), str(folder / f"{tool}-{entry.name}.nii.gz"), site.name) for site, entry in cases]
        for tool in ("AtlasReplay", "TAPS", "elastix")
    }
    costs = {tool: Costs() for tool in jobs}
    ours, taps = costs["AtlasReplay"], costs["TAPS"]
    ours.run_tool(sys.executable, "AtlasReplay", jobs["AtlasReplay"])
    costs["elastix"].run_tool(sys.executable, "elastix", jobs["elastix"])
    for index, job in enumerate(jobs["TAPS"]):
        # One process gives both of TAPS's times, which halves the wait.
        taps.command_seconds.append(taps.run_tool(taps_python, "TAPS", [job]))
        command = (sys.executable, "-m", "AtlasReplayLib", "segment", job[0], "-o", folder / f"{index}.nii.gz")
        ours.command_seconds.append(ours.run(*command, "--device", "cpu")[1])
    return jobs, costs


def accuracy_cells(cases, jobs):
    by_site = {}
    for (site, entry), (_, mask, _) in zip(cases, jobs, strict=True):
        by_site.setdefault(site.name, []).append(score_mask(read_image(mask), site.load(entry)))
    sites = [summary(scores) for scores in by_site.values()]
    overall = summary([score for scores in by_site.values() for score in scores])
    return [
        f"{mean(site['dice'] for site in sites):.3f}",
        f"{overall['lowest_dice']:.3f}",
        f"{mean(site['hd95_mm'] for site in sites):.1f}",
        f"{mean(site['mean_surface_mm'] for site in sites):.2f}",
        f"{overall['median_absolute_volume_error_percent']:.1f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohorts", nargs="+")
    parser.add_argument("--taps-python", required=True, help="the Python of the environment that holds TAPS")
    parser.add_argument("--per-site", type=int, metavar="N", help="only the first N test scans of each cohort")
    args = parser.parse_args()
    sites = [open_cohort(path, for_testing=True) for path in args.cohorts]
    cases = [(site, entry) for site in sites for entry in site.entries[: args.per_site]]
    with tempfile.TemporaryDirectory() as folder:
        jobs, costs = measure(cases, Path(folder), args.taps_python)
        print("| Tool | Dice | Lowest | HD95, mm | Mean surface, mm | Volume error, % ", end="")
        print("| Loaded, s | Command, s | Peak memory, MB |\n" + "|---" * 9 + "|")
        for tool, cost in costs.items():
            command = f"{mean(cost.command_seconds):.2f}" if cost.command_seconds else "-"
            cells = [*accuracy_cells(cases, jobs[tool]), f"{mean(cost.loaded_seconds):.3f}", command]
            print("|", " | ".join([tool, *cells, f"{cost.peak_mb:.0f}"]), "|")
    ours = costs.pop("AtlasReplay")
    for tool, cost in costs.items():
        print(f"Once loaded: {sum(cost.loaded_seconds) / sum(ours.loaded_seconds):.1f} times as fast as {tool}")
    print(f"As a command: {sum(costs['TAPS'].command_seconds) / sum(ours.command_seconds):.1f} times as fast as TAPS")


if __name__ == "__main__":
    main()

"""Train without the first cohort and score all of its scans. With --finetune, then adapt to it.

PYTHONPATH=Testing python -m benchmarks.unseen_site LEFT_OUT COHORT... -o DIR [--steps N] [--finetune]

Models already in DIR are used again.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from AtlasReplayLib import Model, finetune, train
from AtlasReplayLib.learning.cohort.layouts import open_cohort
from AtlasReplayLib.learning.evaluation import evaluate


def report(title, model_path, cohort):
    overall = evaluate(Model.load(model_path), [cohort])["overall"]
    dice = f"Dice {overall['dice']:.3f}, lowest {overall['lowest_dice']:.3f}"
    volume = f"median volume error {overall['median_absolute_volume_error_percent']:.1f}%"
    print(f"{title}: {dice}, {volume}, {overall['ok']} of {overall['count']} ok", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("left_out", type=Path)
    parser.add_argument("cohorts", nargs="+", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--finetune", action="store_true")
    args = parser.parse_args()
    tests = open_cohort(args.left_out, for_testing=True)
    without, adapted = (args.output / f"{kind}-{tests.name}.safetensors" for kind in ("without", "adapted-to"))
    if not without.exists():
        train(args.cohorts, without, steps=args.steps, public_data=True)
    everything = replace(tests, entries=open_cohort(args.left_out).entries + tests.entries)
    report(f"All scans of the unseen {tests.name}", without, everything)
    if args.finetune:
        if not adapted.exists():
            finetune(args.left_out, adapted, model=without)
        for title, path in (("unseen", without), ("fine-tuned", adapted), ("shipped model", None)):
            report(f"Its test scans, {title}", path, tests)


if __name__ == "__main__":
    main()

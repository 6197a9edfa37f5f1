"""How well a prototype's members can be told from their site's other scans, plain and private.

PYTHONPATH=Testing python -m benchmarks.privacy COHORT...
"""

import argparse
from statistics import mean

import numpy as np

from AtlasReplayLib.learning.cohort.checking import checked
from AtlasReplayLib.learning.cohort.layouts import open_cohort
from AtlasReplayLib.learning.cohort_prototypes import nearest, plain_prototype, privacy_figures, private_prototype
from AtlasReplayLib.names import PROTOTYPE_SCANS
from AtlasReplayLib.segmentation.model_file import read_model
from AtlasReplayLib.spec import DEFAULT_SPEC


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohorts", nargs="+")
    parser.add_argument("--draws", type=int, default=5)
    args = parser.parse_args()
    figures = {"Plain average": [], "Private": []}
    for path in args.cohorts:
        site = checked(open_cohort(path), DEFAULT_SPEC, PROTOTYPE_SCANS + 1)
        # A donor made from this very site would be recognised for its own members.
        donors = [donor for name, donor in read_model().prototypes.items() if not name.startswith(site.cohort.name)]
        for draw in range(args.draws):
            cases = [site.cases[index] for index in np.random.default_rng(draw).permutation(len(site.cases))]
            members, others = cases[:PROTOTYPE_SCANS], cases[PROTOTYPE_SCANS:][:PROTOTYPE_SCANS]
            plain = plain_prototype("drawn", site.cohort.coil, members, DEFAULT_SPEC.prototype_grid)
            figures["Plain average"].append(privacy_figures(plain, members, others))
            figures["Private"].append(
                privacy_figures(private_prototype(plain, nearest(plain, donors)), members, others)
            )
    traits = list(figures["Private"][0])
    print("| Prototype | " + " | ".join(traits) + " |\n" + "|---" * (len(traits) + 1) + "|")
    for kind, draws in figures.items():
        print(f"| {kind} | " + " | ".join(f"{mean(draw[trait] for draw in draws):.2f}" for trait in traits) + " |")


if __name__ == "__main__":
    main()

"""The labelled scans that a benchmark's command line names."""

import argparse
from dataclasses import dataclass

import SimpleITK as sitk

from AtlasReplayLib import Model
from AtlasReplayLib.learning.cohort.layouts import open_cohort


@dataclass
class Case:
    name: str
    coil: str
    scan: sitk.Image
    labels: sitk.Image

    @property
    def gland(self):
        return self.labels > 0


def model_and_cases(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("cohorts", nargs="+")
    parser.add_argument("--model", help="by default the shipped one")
    parser.add_argument("--split", choices=("imagesTs", "imagesTr", "all"), default="imagesTs")
    args, cases = parser.parse_args(), []
    for path in args.cohorts:
        for for_testing in {"imagesTs": [True], "imagesTr": [False], "all": [False, True]}[args.split]:
            cohort = open_cohort(path, for_testing=for_testing)
            for labelled in map(cohort.load, cohort.entries):
                labels = labelled.truth.geometry.image(labelled.truth.voxels(labelled.truth.anatomy))
                cases.append(Case(labelled.name, cohort.coil, *map(sitk.DICOMOrient, (labelled.scan.image, labels))))
    return Model.load(args.model), cases

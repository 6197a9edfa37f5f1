"""Reading a whole cohort into training cases, and listing everything that is wrong with it."""

import hashlib
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
import torch
from torch.nn import functional

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.grid import upright, working_copy
from AtlasReplayLib.learning.case import Case
from AtlasReplayLib.learning.cohort.cohort import Cohort, LabelledScan
from AtlasReplayLib.names import COIL_KEY, PERIPHERAL_LABEL
from AtlasReplayLib.progress import Progress, silent
from AtlasReplayLib.registration.sampling import Volume

_GLAND_VOLUME_ML = (4.0, 600.0)
_DUPLICATE_CORRELATION = 0.995


class CohortError(AtlasReplayError):
    """Its message has a line for each problem."""


@dataclass(frozen=True)
class CheckedCohort:
    cohort: Cohort
    cases: list[Case]
    """In the order of the cohort's entries."""
    coils: list[str]
    """Of the scans whose DICOM tags name one."""
    digest: str


def checked(cohort: Cohort, fewest_cases: int, progress: Progress = silent) -> CheckedCohort:
    """Return the cohort's cases, or raise CohortError with every problem."""
    cases: dict[str, Case] = {}
    problems, coils = [], []
    for index, entry in enumerate(cohort.entries):
        try:
            labelled = cohort.load(entry)
            cases[entry.name] = prepared(labelled)
            coils += [labelled.scan.GetMetaData(COIL_KEY)] if labelled.scan.HasMetaDataKey(COIL_KEY) else []
        except AtlasReplayError as error:
            problems.append(str(error))
        progress(f"Checking {cohort.name}", index + 1, len(cohort.entries))
    problems += duplicates(cases)
    if len(cohort.entries) < fewest_cases:
        problems.append(f"It has {len(cohort.entries)} cases, but needs at least {fewest_cases}. Add labelled scans.")
    if problems:
        raise CohortError("\n- ".join([f"The cohort {cohort.path} cannot be used yet:", *problems]))
    digest = hashlib.sha256()
    for case in cases.values():
        digest.update(case.image.voxels.numpy().tobytes() + case.labels.voxels.numpy().tobytes())
    return CheckedCohort(cohort, list(cases.values()), coils, digest.hexdigest())


def prepared(labelled: LabelledScan) -> Case:
    scan = upright(labelled.scan)
    parts = (labelled.labels > 0, (labelled.labels == PERIPHERAL_LABEL) * int(labelled.has_zones))
    labels = [sitk.GetArrayFromImage(working_copy(part * 255)) / np.float32(255) for part in parts]
    volume = Volume.centred(torch.from_numpy(np.stack([scan.voxels, *labels])), scan.extent_mm)
    volume_ml = float(labels[0].sum() * volume.spacing_mm.prod()) / 1000
    if not _GLAND_VOLUME_ML[0] <= volume_ml <= _GLAND_VOLUME_ML[1]:
        raise AtlasReplayError(
            f"{labelled.name}: The mask holds {volume_ml:.1f} mL, which no prostate does. Check it and its voxel size."
        )
    if (scan.voxels[labels[0] > 0.5] < 0.01).mean() > 0.3:
        raise AtlasReplayError(f"{labelled.name}: The mask lies on air. Check that it belongs to this scan.")
    return Case.of(volume)


def duplicates(cases: dict[str, Case]) -> list[str]:
    """Compare thumbnails, so that a copy in another format, axis order or intensity scale is caught too."""
    if len(cases) < 2:
        return []
    names = list(cases)
    thumbnails = [functional.adaptive_avg_pool3d(case.overview.voxels[:1], (12, 40, 40)) for case in cases.values()]
    alike = torch.corrcoef(torch.cat(thumbnails).flatten(1)).tril(-1) > _DUPLICATE_CORRELATION
    first_of = dict(reversed(alike.nonzero().tolist()))
    return [f"{names[copy]} is the same scan as {names[first_of[copy]]}. Keep one." for copy in sorted(first_of)]

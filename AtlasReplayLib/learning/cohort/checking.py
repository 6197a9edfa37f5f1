"""Reading a whole cohort into training cases, and listing everything that is wrong with it."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
import torch
from torch.nn import functional

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.upright import upright, working_copy
from AtlasReplayLib.learning.case import Case
from AtlasReplayLib.learning.cohort.cohort import Cohort, LabelledScan, cohort_mark
from AtlasReplayLib.masks.terminology import PERIPHERAL
from AtlasReplayLib.progress import Progress, silent
from AtlasReplayLib.registration.sampling import Volume
from AtlasReplayLib.spec import ModelSpec

_GLAND_VOLUME_ML = (4.0, 600.0)
_DUPLICATE_CORRELATION = 0.995


def listing(title: str, problems: Iterable[object]) -> AtlasReplayError:
    """Return an error with a line for each problem."""
    return AtlasReplayError(title, *(part for problem in problems for part in ("\n- ", problem)))


@dataclass(frozen=True)
class CheckedCohort:
    cohort: Cohort
    cases: list[Case]
    """In the order of the cohort's entries."""
    coils: list[str]
    """Of the scans whose DICOM tags name one."""
    digest: str
    """Of the scans and their masks. Unlike the mark, it is never stored in a model."""
    mark: str


def checked(cohort: Cohort, spec: ModelSpec, fewest_cases: int, progress: Progress = silent) -> CheckedCohort:
    """Return the cohort's cases, or raise an error with every problem."""
    cases: dict[str, Case] = {}
    problems: list[object] = []
    coils, checksums = [], []
    for index, entry in enumerate(cohort.entries):
        try:
            labelled = cohort.load(entry)
            cases[entry.name] = prepared(labelled, spec, cohort.coil or labelled.scan.coil)
            coils += [labelled.scan.coil] if labelled.scan.coil else []
            checksums.append(labelled.scan.checksum)
        except AtlasReplayError as error:
            problems.append(error)
        progress(f"Checking {cohort.name}", index + 1, len(cohort.entries))
    problems += duplicates(cases)
    if len(cohort.entries) < fewest_cases:
        problems.append(f"It has {len(cohort.entries)} cases, but needs at least {fewest_cases}. Add labelled scans.")
    if problems:
        raise listing(f"The cohort {cohort.path} cannot be used yet:", problems)
    digest = hashlib.sha256()
    for case in cases.values():
        digest.update(case.image.voxels.numpy().tobytes() + case.labels.voxels.numpy().tobytes())
    return CheckedCohort(cohort, list(cases.values()), coils, digest.hexdigest(), cohort_mark(checksums))


def prepared(labelled: LabelledScan, spec: ModelSpec, coil: str | None) -> Case:
    scan, truth = upright(labelled.scan.image), labelled.truth
    parts = ([truth.gland], [segment for segment in truth.anatomy if segment.structure == PERIPHERAL])
    images = (truth.geometry.image(255 * truth.voxels(part)) for part in parts)
    labels = [sitk.GetArrayFromImage(working_copy(image)) / np.float32(255) for image in images]
    volume = Volume.centred(torch.from_numpy(np.stack([scan.voxels, *labels])), scan.extent_mm)
    volume_ml = float(labels[0].sum() * volume.spacing_mm.prod()) / 1000
    if not _GLAND_VOLUME_ML[0] <= volume_ml <= _GLAND_VOLUME_ML[1]:
        raise AtlasReplayError(
            f"{labelled.name}: The mask holds {volume_ml:.1f} mL, which no prostate does. Check it and its voxel size."
        )
    if (scan.voxels[labels[0] > 0.5] < 0.01).mean() > 0.3:
        raise AtlasReplayError(f"{labelled.name}: The mask lies on air. Check that it belongs to this scan.")
    return Case.of(volume, spec, coil)


def duplicates(cases: dict[str, Case]) -> list[str]:
    """Compare thumbnails, so that a copy in another format, axis order or intensity scale is caught too."""
    if len(cases) < 2:
        return []
    names = list(cases)
    thumbnails = [functional.adaptive_avg_pool3d(case.overview.voxels[:1], (12, 40, 40)) for case in cases.values()]
    alike = torch.corrcoef(torch.cat(thumbnails).flatten(1)).tril(-1) > _DUPLICATE_CORRELATION
    first_of = dict(reversed(alike.nonzero().tolist()))
    return [f"{names[copy]} is the same scan as {names[first_of[copy]]}. Keep one." for copy in sorted(first_of)]

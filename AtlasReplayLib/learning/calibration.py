"""Fitting the verdict's thresholds to training cases."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.learning.case import Case
from AtlasReplayLib.progress import Progress
from AtlasReplayLib.registration.sampling import Volume
from AtlasReplayLib.segmentation.model import Model
from AtlasReplayLib.segmentation.selection import Selection

_MOST_CASES = 60
_STEP = 0.02
# signal: (how far below the cases' 10th percentile doubt begins, the least that is ever trusted).
# A model has seen its training cases, so the margins were chosen on sites left out of training.
_MARGIN_AND_FLOOR = {
    "usable": (0.45, 0.5),
    "agreement": (0.06, 0.8),
    "similarity": (0.45, 0.1),
    "surroundings": (0.12, 0.6),
    "clarity": (0.45, 0.5),
    "coverage": (0.45, 0.55),
}


def fitted_thresholds(model: Model, cases: Sequence[Case], progress: Progress) -> dict[str, float]:
    cases = cases[:: 1 + (len(cases) - 1) // _MOST_CASES]
    signals = []
    for index, case in enumerate(cases):
        overview = Volume(case.overview.voxels[:1], case.overview.extent_mm, case.overview.centre_mm)
        with suppress(AtlasReplayError):  # a barely trained model may find no gland
            signals.append(model.match(case.image, Selection(tuple(model.prototypes), "automatic"), overview).signals)
        progress("Calibrating", index + 1, len(cases))
    return {
        name: max(floor, _coarse(np.percentile([getattr(one, name) for one in signals] or [0], 10) - margin))
        for name, (margin, floor) in _MARGIN_AND_FLOOR.items()
    }


def _coarse(threshold: float) -> float:
    """A percentile of few cases is nearly one patient's own value."""
    return round(math.floor(threshold / _STEP) * _STEP, 2)

"""What each stage of the registration adds.

PYTHONPATH=Testing python -m benchmarks.ablation COHORT... [--model FILE]
"""

from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import torch
from benchmarks.cases import model_and_cases
from library.hospital_files import voxels_of
from library.spoiling import misses_after_a_pitch_mm

from AtlasReplayLib.learning.metrics import dice

WITHOUT = {
    "Nothing": nullcontext(),
    "The pose": patch("AtlasReplayLib.segmentation.model.estimate_pose", lambda *_: torch.eye(3)),
    "VoxelMorph's field": patch("AtlasReplayLib.registration.registrar.integrated", torch.zeros_like),
    "The demons steps": patch("AtlasReplayLib.segmentation.matching.refined", lambda field, *_: field),
}


def main():
    model, cases = model_and_cases(__doc__)
    print("| Left out | Gland Dice | Peripheral zone | Image NCC | Miss after a pitch, mm |\n" + "|---" * 5 + "|")
    for name, leaving_out in WITHOUT.items():
        glands, zones, nccs, misses = [], [], [], []
        with leaving_out:
            for case in cases:
                result = model.segment(case.scan, zones=True)
                found, truth = voxels_of(result.mask), voxels_of(case.labels)
                glands.append(dice(found > 0, truth > 0))
                zones += [dice(found == 1, truth == 1)] * int(truth.max() == 2)
                nccs.append(result.scores[result.prototype])
                misses.append(np.median(misses_after_a_pitch_mm(model, case.scan, case.gland)))
        cells = [f"{np.mean(each):.3f}" if each else "-" for each in (glands, zones, nccs)]
        print("|", " | ".join([name, *cells, f"{np.median(misses):.1f}"]), "|", flush=True)


if __name__ == "__main__":
    main()

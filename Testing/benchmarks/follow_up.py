"""Sectors under a pitch, and `compare` on made-up later exams, beside elastix if itk-elastix is installed.

PYTHONPATH=Testing python -m benchmarks.follow_up COHORT... [--model FILE]
"""

import importlib.util
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from benchmarks.cases import model_and_cases
from library import spoiling

from AtlasReplayLib import compare


def by_elastix(prior, current, gland):
    """Its default affine and B-spline maps, given the true gland with a margin of 10 mm as a mask."""
    import itk

    around = sitk.SignedMaurerDistanceMap(gland, squaredDistance=False, useImageSpacing=True) < 10
    with tempfile.TemporaryDirectory() as folder:
        for name, image in {"fixed": current, "moving": sitk.Cast(prior, sitk.sitkFloat32), "mask": around}.items():
            sitk.WriteImage(image, Path(folder, f"{name}.mha"))
        fixed, moving, mask = (itk.imread(f"{folder}/{name}.mha") for name in ("fixed", "moving", "mask"))
        maps = itk.ParameterObject.New()
        for stage in ("affine", "bspline"):
            maps.AddParameterMap(maps.GetDefaultParameterMap(stage, 3, 20.0))
        register, started = itk.elastix_registration_method, time.perf_counter()
        _, fitted = register(fixed, moving, parameter_object=maps, fixed_mask=mask)
        seconds = time.perf_counter() - started
        itk.imwrite(itk.transformix_deformation_field(moving, fitted, output_directory=folder), f"{folder}/field.mha")
        return sitk.DisplacementFieldTransform(sitk.ReadImage(f"{folder}/field.mha", sitk.sitkVectorFloat64)), seconds


def main():
    model, cases = model_and_cases(__doc__)
    kept = [spoiling.sectors_kept_after_a_pitch(model, case.scan, case.gland) for case in cases]
    print(f"Voxels that keep their sector after a pitch of 12 degrees: mean {np.mean(kept):.0%}, least {min(kept):.0%}")
    rows = {"AtlasReplay": [], **({"elastix": []} if importlib.util.find_spec("itk") else {})}
    for seed, case in enumerate(cases):
        later, gland, truth = spoiling.followed_up(case.scan, case.gland, seed)
        prior, current = model.segment(case.scan), model.segment(later)
        started = time.perf_counter()
        found = {"AtlasReplay": (compare(prior, current).transform, time.perf_counter() - started)}
        found |= {"elastix": by_elastix(case.scan, later, gland)} if "elastix" in rows else {}
        for tool, (transform, seconds) in found.items():
            rows[tool].append((np.median(spoiling.misses_mm(transform, truth, gland)), seconds / prior.seconds))
    print("| Tool | Median error, mm | Worst scan's, mm | Time, in segmentations |\n|---|---|---|---|")
    for tool, figures in rows.items():
        errors_mm, ratios = np.transpose(figures)
        print(f"| {tool} | {np.median(errors_mm):.2f} | {errors_mm.max():.2f} | {np.median(ratios):.1f} |")


if __name__ == "__main__":
    main()

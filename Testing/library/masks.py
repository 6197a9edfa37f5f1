"""Comparing masks in patient space, and labelled cohorts made of synthetic scans."""

import json

import numpy as np
import SimpleITK as sitk
from scipy.spatial import KDTree

from AtlasReplayLib import Segment, Segmentation
from AtlasReplayLib.atlas.synthetic import synthetic_scan
from AtlasReplayLib.imaging.geometry import Geometry
from AtlasReplayLib.imaging.writing import write_image
from AtlasReplayLib.learning.metrics import dice
from AtlasReplayLib.masks.terminology import GLAND, ZONES

PATIENT = "Zephyrine-Quux-19570321"


def dice_in_patient_space(actual, expected):
    moved = sitk.Resample(actual, expected, interpolator=sitk.sitkNearestNeighbor)
    return dice(sitk.GetArrayFromImage(moved) > 0, sitk.GetArrayFromImage(expected) > 0)


def segmented(mask, **facts):
    """The gland of a mask of ones, or the zones of a mask of ones and twos."""
    labels = sitk.GetArrayFromImage(mask)
    structures = enumerate(ZONES if labels.max() == 2 else [GLAND], 1)
    segments = [Segment.cropped(structure, labels == label, (0, 0, 0), "automatic") for label, structure in structures]
    return Segmentation(Geometry.of(mask), tuple(segments), **{"model": "0123456789ab"} | facts)


def labels_in(segmentation):
    return segmentation.voxels(segmentation.anatomy)


def like(image, voxels):
    """Other voxels under the header of `image`."""
    other = sitk.GetImageFromArray(np.ascontiguousarray(voxels))
    other.SetSpacing(image.GetSpacing())
    other.SetOrigin(image.GetOrigin())
    other.SetDirection(image.GetDirection())
    return other


def write_cohort(folder, prototype, count, split="Tr"):
    """An nnU-Net folder of bent copies of a prototype, whose files carry a patient's name."""
    for kind in (f"images{split}", f"labels{split}"):
        (folder / kind).mkdir(parents=True)
    for index in range(count):
        scan, mask = synthetic_scan(prototype, seed=(10 if split == "Tr" else 100) + index)
        scan.SetMetaData("descrip", PATIENT)
        write_image(scan, folder / f"images{split}" / f"{PATIENT}-{index}_0000.nii")
        write_image(mask, folder / f"labels{split}" / f"{PATIENT}-{index}.nii")
    (folder / "dataset.json").write_text(
        json.dumps({"labels": {"background": 0, "prostate": 1}, "coil": prototype.coil})
    )
    return folder


def outline_mm(mask):
    """The points halfway between each voxel of a mask and its neighbours outside it."""
    inside = np.pad(sitk.GetArrayFromImage(mask) > 0, 1)
    faces = [np.argwhere(np.diff(inside, axis=axis)) - 1 + np.eye(3)[axis] / 2 for axis in range(3)]
    return Geometry.of(mask).to_patient(np.vstack(faces)[:, ::-1])


def worst_border_point(mask, truth):
    """Where a simulated user clicks: on the true outline, as far from the mask's as can be."""
    border_mm = outline_mm(truth)
    return border_mm[KDTree(outline_mm(mask)).query(border_mm)[0].argmax()]


def ball(image, centre_mm, diameter_mm):
    points_mm = Geometry.of(image).to_patient(np.moveaxis(np.indices(image.GetSize()[::-1]), 0, -1)[..., ::-1])
    return like(image, (np.linalg.norm(points_mm - centre_mm, axis=-1) < diameter_mm / 2).astype(np.uint8))

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from library.hospital_files import quickly, voxels_of
from library.masks import dice_in_patient_space, like, outline_mm
from scipy.spatial import KDTree

from AtlasReplayLib import AtlasReplayError
from AtlasReplayLib.registration.fields import smallest_jacobians


@pytest.fixture(scope="module")
def a_result(a_model, a_demo):
    return a_model.segment(a_demo[0], zones=True)


def off_the_border(result, direction, distance_mm):
    """A point beyond the outline's farthest one in this direction, on a slice."""
    unit, border_mm, grid = direction / np.linalg.norm(direction), outline_mm(result.mask), result.scan.geometry
    indices = grid.to_indices(border_mm[(border_mm @ unit).argmax()] + distance_mm * unit)
    indices[grid.slice_axis] = indices[grid.slice_axis].round()
    return grid.to_patient(indices)


def gland_slices(result):
    return np.flatnonzero(voxels_of(result.mask).any(axis=(1, 2)))


@quickly
@given(st.floats(0, 2 * np.pi), st.floats(-0.6, 0.6), st.floats(-6, 9))
def test_the_outline_meets_a_point_and_stays_put_far_from_it(a_result, angle, slope, distance_mm):
    point_mm = off_the_border(a_result, np.array([np.cos(angle), np.sin(angle), slope]), distance_mm)
    better = a_result.refine([point_mm])
    assert KDTree(outline_mm(better.mask)).query(point_mm)[0] <= 1
    changed = np.argwhere((voxels_of(better.mask) > 0) != (voxels_of(a_result.mask) > 0))[:, ::-1]
    assert (np.linalg.norm(better.scan.geometry.to_patient(changed) - point_mm, axis=1) > 45).sum() <= 2
    assert smallest_jacobians(better.fit.field).min() > 0


def test_a_refined_mask_is_still_the_prototypes_and_can_be_refined_again(a_model, a_result):
    left_mm, right_mm = (off_the_border(a_result, np.array([side, 0, 0]), 6) for side in (1, -1))
    twice = a_result.refine(left_mm).refine(right_mm)
    assert dice_in_patient_space(twice.mask, a_result.refine([right_mm, left_mm]).mask) > 0.999
    warped = sitk.Resample(a_model.prototypes[twice.prototype].mask, twice.mask, twice.transform) >= 0.5
    assert dice_in_patient_space(warped, twice.mask) > 0.999
    assert twice.measure().transverse_mm == pytest.approx(a_result.measure().transverse_mm + 12, abs=2)
    assert twice.measure().peripheral_ml > a_result.measure().peripheral_ml
    assert (twice.segmentation.gland.author, a_result.refine([]).segmentation.gland.author) == (
        "corrected",
        "automatic",
    )


@pytest.mark.parametrize(("bottom", "top"), [(2, -2), (-1, 1), (0, 0), (3, 2)])
def test_the_gland_ends_on_the_given_slices(a_result, bottom, top):
    wanted = gland_slices(a_result)[[0, -1]] + (bottom, top)
    ends_mm = a_result.scan.geometry.to_patient(np.array([[0, 0, index] for index in wanted]))
    better = a_result.refine(ends=ends_mm)
    np.testing.assert_array_equal(gland_slices(better)[[0, -1]], wanted)
    middle = wanted.sum() // 2
    assert (voxels_of(better.mask)[middle] != voxels_of(a_result.mask)[middle]).mean() < 0.002


@pytest.mark.parametrize("order", ["RAS", "PIL", "SLA"])
def test_storage_order_does_not_change_a_correction(a_model, a_demo, a_result, order):
    point_mm = off_the_border(a_result, np.array([1, -1, 0]), 7)
    stored = a_model.segment(sitk.DICOMOrient(a_demo[0], order))
    assert dice_in_patient_space(stored.refine(point_mm).mask, a_result.refine(point_mm).mask) > 0.995


@pytest.mark.parametrize(
    ("points", "cause"),
    [([[0, 0, 400]], "from the gland's outline.*LPS"), ([1, 2], "three numbers"), ([[0, np.nan, 0]], "three numbers")],
)
def test_a_senseless_point_is_refused(a_result, points, cause):
    with pytest.raises(AtlasReplayError, match=cause):
        a_result.refine(points)


def test_a_click_chooses_between_two_glands_and_the_verdict_says_so(a_model, a_demo):
    scan, gland = map(voxels_of, a_demo)
    both = like(a_demo[0], np.concatenate([scan, scan], axis=2))
    for side in (1, -1):
        truth = like(a_demo[0], np.concatenate([gland, 0 * gland][::side], axis=2))
        result = a_model.segment(both, inside=np.add(outline_mm(truth).mean(axis=0), (12, -6, 5)))
        assert dice_in_patient_space(result.mask, truth) > 0.9
        assert "point that a person gave" in result.reasons[0]
    with pytest.raises(AtlasReplayError, match="lies in the scan"):
        a_model.segment(both, inside=(900, 0, 0))

import numpy as np
import pytest
import slicer
from extension.user import labels_of, nodes, voxels_in
from library.hospital_files import voxels_of
from library.masks import like, outline_mm
from scipy.spatial import KDTree


@pytest.fixture
def miss_mm(a_segmentation, a_volume, a_demo):
    """How far a point lies from the outline in the scene."""
    return lambda point_mm: KDTree(outline_mm(like(a_demo[0], labels_of(a_segmentation, a_volume)))).query(point_mm)[0]


@pytest.fixture
def beside_mm(a_demo):
    border_mm = outline_mm(a_demo[1])
    return border_mm[border_mm[:, 0].argmax()] + (7, 0, 0)


def red_slice(a_demo):
    centre_ras = slicer.util.arrayFromVTKMatrix(nodes("Slice")[0].GetSliceToRAS())[:3, 3]
    return a_demo[0].TransformPhysicalPointToIndex((centre_ras * (-1, -1, 1)).tolist())[2]


def test_the_outline_follows_points_that_are_placed_dragged_deleted_and_undone(
    a_user, a_volume, a_segmentation, miss_mm, beside_mm
):
    automatic, volume_ml = labels_of(a_segmentation, a_volume), a_user.shown_volume_ml()
    a_user.press("C")
    points = a_user.click_in_view(beside_mm)
    assert miss_mm(beside_mm) <= 1 and a_user.shown_volume_ml() > volume_ml

    points.InvokeEvent(points.PointStartInteractionEvent)
    for pulled_mm in (2, 4):
        points.SetNthControlPointPosition(0, *((beside_mm - (pulled_mm, 0, 0)) * (-1, -1, 1)))
        a_user.finish()
    assert miss_mm(beside_mm - (4, 0, 0)) <= 1 < miss_mm(beside_mm)
    a_user.press("Z")
    a_user.finish()
    assert miss_mm(beside_mm) <= 1

    a_user.click_in_view((0, 0, 300))
    assert "from the gland's outline" in a_user.ui.statusLabel.text and points.GetNumberOfControlPoints() == 1
    points.RemoveNthControlPoint(0)
    a_user.finish()
    np.testing.assert_array_equal(labels_of(a_segmentation, a_volume), automatic)
    a_user.click("undoButton")
    a_user.finish()
    assert miss_mm(beside_mm) <= 1


def test_points_are_saved_with_the_scene(a_user, a_segmentation, a_demo, beside_mm, tmp_path):
    a_user.click("correctButton")
    a_user.click_in_view(beside_mm)
    a_user.click("correctButton")
    corrected_ml = a_user.shown_volume_ml()
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear(0)
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    assert a_user.shown_volume_ml() == corrected_ml

    a_user.click("correctButton")
    a_user.click_in_view(beside_mm * (-1, 1, 1))

    mask = like(a_demo[0], labels_of(a_user.finish(), a_user.ui.volumeSelector.currentNode()))
    assert KDTree(outline_mm(mask)).query([beside_mm, beside_mm * (-1, 1, 1)])[0].max() <= 1


def test_doubtful_slices_are_stepped_through_and_one_can_be_the_glands_end(a_user, a_volume, a_segmentation, a_demo):
    doubtful, seen = a_user.logic.resultOf(a_volume).record["doubtful_slices"], []
    for _ in doubtful:
        a_user.press("D")
        seen.append(red_slice(a_demo))
    assert sorted(seen) == doubtful != []

    top = np.nonzero(labels_of(a_segmentation, a_volume))[0].max() - 2
    nodes("Slice")[0].JumpSliceByOffsetting(*a_demo[0].TransformIndexToPhysicalPoint((0, 0, int(top))))
    a_user.click("endButton")
    a_user.finish()
    assert np.nonzero(labels_of(a_segmentation, a_volume))[0].max() == top


def test_a_painted_slice_is_spread_and_no_refit_loses_it_or_a_lesion(a_user, a_volume, a_segmentation, beside_mm):
    gland_id = a_segmentation.GetSegmentation().GetNthSegmentID(0)
    before = voxels_in(a_segmentation, gland_id, a_volume)
    middle = int(np.median(np.nonzero(before)[0]))
    edited, lesion = before.copy(), np.zeros_like(before)
    edited[middle] |= np.roll(before[middle], -9, axis=1)
    lesion[middle + 1] = edited[middle] & ~before[middle + 1]
    lesion_id = a_segmentation.GetSegmentation().AddEmptySegment("", "Lesion")
    for segment_id, voxels in ((gland_id, edited), (lesion_id, lesion)):
        slicer.util.updateSegmentBinaryLabelmapFromArray(voxels.astype(np.uint8), a_segmentation, segment_id, a_volume)

    a_user.click("spreadButton")
    a_user.finish()

    spread = voxels_in(a_segmentation, gland_id, a_volume)
    assert (spread & lesion).sum() > 0.5 * lesion.sum()
    nodes("MarkupsFiducial")[0].RemoveAllControlPoints()
    a_user.finish()
    np.testing.assert_array_equal(voxels_in(a_segmentation, gland_id, a_volume), edited)
    np.testing.assert_array_equal(voxels_in(a_segmentation, lesion_id, a_volume), lesion)


def test_one_click_rescues_a_scan(a_user, a_demo):
    scan, gland = map(voxels_of, a_demo)
    volume = a_user.add(like(a_demo[0], np.concatenate([scan, scan], axis=2)))
    for side in (1, -1):
        truth = np.concatenate([gland, 0 * gland][::side], axis=2)
        a_user.click("rescueButton")
        a_user.click_in_view(outline_mm(like(a_demo[0], truth)).mean(axis=0))
        assert (labels_of(a_user.finish(), volume) & truth).sum() > 0.9 * truth.sum()
    assert "point that a person gave" in a_user.ui.verdictLabel.text
    assert not nodes("MarkupsFiducial")

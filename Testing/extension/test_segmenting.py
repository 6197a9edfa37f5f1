import sys

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk
from extension.user import labels_of, nodes
from host import dialogs
from library.hospital_files import OBLIQUE, voxels_of

from AtlasReplayLib import AtlasReplayError
from AtlasReplayLib.learning.metrics import dice
from AtlasReplayLib.names import SHIPPED_MODEL


def test_one_click_on_one_t2_gives_the_librarys_mask(a_user, a_volume, a_demo, a_model):
    expected = a_model.segment(a_demo[0])

    segmentation = a_user.segment()

    assert dice(labels_of(segmentation, a_volume) > 0, voxels_of(expected.mask) > 0) > 0.995
    assert a_user.shown_volume_ml() == pytest.approx(expected.volume_ml, rel=0.01)
    assert "SCT^41216001^Prostate" in segmentation.GetSegmentation().GetNthSegment(0).GetTerminology()
    assert a_user.ui.prototypeLabel.text.startswith(expected.prototype)
    assert a_user.ui.verdictLabel.text.startswith("OK")
    assert not dialogs.shown


def test_the_gland_is_drawn_in_the_middle_of_every_view(a_user, a_demo):
    off_centre = sitk.ConstantPad(a_demo[0], (120, 0, 0), (0, 90, 12))
    off_centre.SetOrigin((150, -200, 300))
    a_user.add(off_centre)
    a_user.host.views.render("3D")

    segmentation = a_user.segment()
    a_user.host.wait_until(lambda: segmentation.GetSegmentation().ContainsRepresentation("Closed surface"))

    for view in ("Red", "Green", "Yellow", "3D"):
        pixels = a_user.host.views.render(view).astype(int)
        red, _, blue = pixels[len(pixels) // 2, len(pixels) // 2]
        assert red > blue + 8, view


def test_a_click_on_another_prototype_shows_its_result(a_user, a_volume, a_segmentation, a_model):
    before, names = labels_of(a_segmentation, a_volume), list(a_model.prototypes)
    rows = [a_user.ui.scoresList.item(row) for row in range(a_user.ui.scoresList.count)]
    assert [row.text().split(maxsplit=2)[2] for row in rows] == names
    assert not any(row.icon().isNull() for row in rows)

    a_user.click_prototype(len(names) - 1)

    assert a_user.finish() is a_segmentation
    assert a_user.ui.prototypeLabel.text == f"{names[-1]}, as you chose"
    assert not np.array_equal(labels_of(a_segmentation, a_volume), before)
    assert a_user.ui.selectionComboBox.currentText.startswith("Automatic")


def test_a_coil_type_or_a_prototype_can_be_chosen(a_user, a_volume, a_model):
    a_user.choose("Best for the endorectal")
    a_user.segment()
    assert a_model.prototypes[a_user.logic.resultOf(a_volume).record["prototype"]].coil == "endorectal"

    name = list(a_model.prototypes)[1]
    a_user.choose(name)
    a_user.segment()
    assert a_user.ui.prototypeLabel.text.startswith(name)


def test_zones_are_two_segments_that_make_up_the_gland(a_user, a_volume, a_segmentation):
    gland = labels_of(a_segmentation, a_volume) > 0

    a_user.click("zonesCheckBox")
    zones = a_user.segment()

    codes = [zones.GetSegmentation().GetNthSegment(index).GetTerminology().split("~")[2] for index in range(2)]
    assert [code.split("^")[1] for code in codes] == ["279706003", "399384005"]
    labels = labels_of(zones, a_volume)
    assert np.array_equal(np.unique(labels), [0, 1, 2])
    assert np.array_equal(labels > 0, gland)
    assert "peripheral" in a_user.ui.volumeLabel.text


def test_a_coil_without_zones_gives_the_gland_and_says_so(a_user, a_volume):
    a_user.choose("Best for the endorectal")
    a_user.click("zonesCheckBox")

    assert labels_of(a_user.segment(), a_volume).max() == 1
    assert "Only the whole gland" in a_user.ui.notesLabel.text


def test_a_doubtful_result_comes_with_its_reasons(a_user, a_demo, a_model):
    cut_off = a_demo[0][:, :, : a_demo[0].GetDepth() // 2 + 3]
    reasons = a_model.segment(cut_off).reasons
    a_user.add(cut_off)

    a_user.segment()

    assert reasons
    assert a_user.ui.verdictLabel.text.splitlines() == ["Review this result before using it.", *reasons]
    a_user.click("copyButton")
    assert slicer.app.clipboard().text().startswith("Needs review")


def test_a_rotated_and_permuted_volume_gets_the_same_gland(a_user, a_demo):
    scan, truth = (sitk.Image(image) for image in a_demo)
    for image in (scan, truth):
        image.SetDirection(OBLIQUE.ravel().tolist())
    scan, truth = sitk.DICOMOrient(scan, "PIR"), sitk.DICOMOrient(truth, "PIR")
    volume = a_user.add(scan)

    assert dice(labels_of(a_user.segment(), volume) > 0, voxels_of(truth) > 0) > 0.85


def a_linear_transform():
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    motion = vtk.vtkTransform()
    motion.Translate(40, -25, 10)
    motion.RotateZ(70)
    node.SetMatrixTransformToParent(motion.GetMatrix())
    return node


def a_grid_transform():
    grid = vtk.vtkImageData()
    grid.SetDimensions(2, 2, 2)
    grid.SetSpacing(400, 400, 400)
    grid.SetOrigin(-200, -200, -200)
    grid.AllocateScalars(vtk.VTK_DOUBLE, 3)
    for index in range(8):
        grid.GetPointData().GetScalars().SetTuple3(index, 30 + 3 * index, -20, 5)
    transform = slicer.vtkOrientedGridTransform()
    transform.SetDisplacementGridData(grid)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLGridTransformNode")
    node.SetAndObserveTransformFromParent(transform)
    return node


@pytest.mark.parametrize("make_transform", [a_linear_transform, a_grid_transform])
def test_the_result_overlays_the_chosen_volume_under_its_transform(a_user, a_volume, a_demo, make_transform):
    a_user.add(sitk.Image(40, 40, 10, sitk.sitkInt16), "loaded last")
    a_user.ui.volumeSelector.setCurrentNode(a_volume)
    a_volume.SetAndObserveTransformNodeID(make_transform().GetID())

    segmentation = a_user.segment()

    assert segmentation.GetParentTransformNode() is a_volume.GetParentTransformNode()
    labels = labels_of(segmentation, a_volume)
    assert dice(labels > 0, voxels_of(a_demo[1]) > 0) > 0.85
    assert a_user.shown_volume_ml() == pytest.approx(labels.sum() * np.prod(a_volume.GetSpacing()) / 1000, abs=0.06)
    red, _, blue = a_user.host.views.render("Red").astype(int)[170, 170]
    assert red > blue + 8


def test_the_panel_follows_the_chosen_volume(a_user, a_volume, a_segmentation, a_demo):
    first_ml = a_user.shown_volume_ml()
    a_user.ui.psaSpinBox.value = 8
    larger = sitk.Image(a_demo[0])
    larger.SetSpacing([1.1 * spacing for spacing in larger.GetSpacing()])

    a_user.add(larger, "another patient")
    assert not a_user.ui.resultSection.visible
    second = a_user.segment()
    assert a_user.shown_volume_ml() > 1.15 * first_ml
    assert a_user.ui.psaSpinBox.value == 0

    a_user.ui.volumeSelector.setCurrentNode(a_volume)
    assert (a_user.shown_volume_ml(), a_user.ui.psaSpinBox.value) == (first_ml, 8)
    assert (a_segmentation.GetDisplayVisibility(), second.GetDisplayVisibility()) == (1, 0)


def test_a_result_goes_to_the_volume_that_was_sent(a_user, a_volume, a_demo):
    a_user.click("segmentButton")
    a_user.add(a_demo[0], "chosen meanwhile")

    assert a_user.finish() is None
    assert a_user.logic.resultOf(a_volume)
    assert "T2 is segmented" in a_user.ui.statusLabel.text


def test_a_volume_removed_during_the_run_gets_no_result(a_user, a_volume):
    a_user.click("segmentButton")
    slicer.mrmlScene.RemoveNode(a_volume)
    a_user.finish()

    assert "was removed" in a_user.ui.statusLabel.text
    assert not nodes("Segmentation")


def test_the_deformation_carries_the_prototypes_mask_onto_the_result(a_user, a_demo, a_model):
    oblique = sitk.Image(a_demo[0])
    oblique.SetDirection(OBLIQUE.ravel().tolist())
    volume = a_user.add(oblique)
    segmentation = a_user.segment()

    a_user.ui.deformationCheckBox.checked = True
    a_user.finish()

    (transform,) = nodes("GridTransform")
    warped = slicer.mrmlScene.GetNodeByID(nodes("SliceComposite")[0].GetForegroundVolumeID())
    assert warped.GetParentTransformNode() is transform
    prototype = a_model.prototypes[a_user.logic.resultOf(volume).record["prototype"]]
    slicer.util.updateVolumeFromArray(warped, voxels_of(prototype.mask))
    resampled = slicer.vtkSlicerVolumesLogic.ResampleVolumeToReferenceVolume(warped, volume)
    assert dice(slicer.util.arrayFromVolume(resampled) > 0.5, labels_of(segmentation, volume) > 0) > 0.95

    slicer.mrmlScene.RemoveNode(resampled)
    a_user.ui.deformationCheckBox.checked = False
    assert (nodes("GridTransform"), nodes("ScalarVolume")) == ([], [volume])


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (None, "Choose or load a T2 volume"),
        (sitk.Image(64, 64, 20, sitk.sitkInt16), "blank"),
        (sitk.Image(64, 64, 1, sitk.sitkInt16), "2D"),
    ],
)
def test_bad_input_is_explained_in_the_panel(a_user, image, cause):
    if image is not None:
        a_user.add(image)

    assert a_user.segment() is None
    assert cause in a_user.ui.statusLabel.text
    assert a_user.ui.segmentButton.enabled


def test_a_damaged_model_is_named_as_plain_text(a_user, a_volume, tmp_path):
    damaged = tmp_path / "<b>Müller 前列腺.safetensors"
    damaged.write_bytes(SHIPPED_MODEL.read_bytes()[:100_000])
    a_user.ui.modelPathLineEdit.currentPath = str(damaged)

    assert a_user.segment() is None
    assert f"{damaged} is damaged" in a_user.ui.statusLabel.text
    assert a_user.ui.statusLabel.textFormat == sys.modules["qt"].Qt.PlainText


def test_a_script_waits_for_the_node_and_gets_refusals_as_errors(a_user, a_volume, a_demo):
    segmentation = a_user.logic.segment(a_volume, coil="surface")

    labels = labels_of(segmentation, a_volume)
    assert dice(labels > 0, voxels_of(a_demo[1]) > 0) > 0.85
    volume_ml = labels.sum() * np.prod(a_volume.GetSpacing()) / 1000
    assert a_user.logic.measure(a_volume, psa=5)["psa_density"] == pytest.approx(5 / volume_ml, abs=1e-4)
    assert a_user.shown_volume_ml() == pytest.approx(volume_ml, abs=0.06)
    with pytest.raises(AtlasReplayError, match="Unknown prototype"):
        a_user.logic.segment(a_volume, prototype="nobody's")

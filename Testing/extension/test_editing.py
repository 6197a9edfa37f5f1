import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk
from extension.user import erase_top_half, labels_of, nodes, voxels_in
from host import dialogs
from library.hospital_files import write_classic
from library.masks import labels_in

from AtlasReplayLib import open_scan, read_segmentation


def table_rows():
    (table,) = nodes("Table")
    return {table.GetCellText(row, 0): float(table.GetCellText(row, 1)) for row in range(table.GetNumberOfRows())}


def test_edit_opens_the_result_in_segment_editor(a_user, a_volume, a_segmentation):
    a_user.click("editButton")

    host = a_user.host
    assert host.current_module == "SegmentEditor"
    assert (host.editor.node.GetSegmentationNode(), host.editor.node.GetSourceVolumeNode()) == (
        a_segmentation,
        a_volume,
    )


def test_the_volume_table_and_sentence_follow_edits(a_user, a_volume, a_segmentation):
    a_user.ui.psaSpinBox.value = 6.5
    a_user.finish()

    volume_ml = erase_top_half(a_segmentation, a_volume).sum() * np.prod(a_volume.GetSpacing()) / 1000

    assert not a_user.ui.copyButton.enabled
    assert a_user.shown_volume_ml() == pytest.approx(volume_ml, abs=0.06)
    assert table_rows()["Prostate volume"] == pytest.approx(volume_ml, abs=0.01)
    assert table_rows()["PSA density"] == pytest.approx(6.5 / volume_ml, abs=1e-4)
    a_user.click("copyButton")
    sentence = slicer.app.clipboard().text()
    assert f"{volume_ml:.1f} mL" in sentence
    assert f"PSA density {6.5 / volume_ml:.3f}" in sentence


def test_running_again_replaces_a_result_that_was_not_edited(a_user, a_segmentation):
    assert a_user.segment() is a_segmentation
    assert (len(nodes("Segmentation")), len(nodes("Table"))) == (1, 1)


def test_running_again_keeps_edits_and_says_so(a_user, a_volume, a_segmentation):
    whole_ml = a_user.shown_volume_ml()
    edited = erase_top_half(a_segmentation, a_volume)

    assert a_user.segment() is not a_segmentation

    assert np.array_equal(labels_of(a_segmentation, a_volume), edited)
    assert f"Your edits are kept in {a_segmentation.GetName()}" in a_user.ui.statusLabel.text
    assert a_user.shown_volume_ml() == whole_ml
    assert not dialogs.shown
    a_user.ui.resultComboBox.currentIndex = 0
    assert a_user.shown_volume_ml() < 0.7 * whole_ml
    assert a_segmentation.GetDisplayVisibility()


def test_an_edit_made_during_the_run_is_kept(a_user, a_volume, a_segmentation):
    a_user.click_prototype(1)
    edited = erase_top_half(a_segmentation, a_volume)

    assert a_user.finish() is not a_segmentation
    assert np.array_equal(labels_of(a_segmentation, a_volume), edited)


def test_a_segment_that_the_user_added_is_kept_and_not_measured(a_user, a_volume, a_segmentation):
    whole_ml = a_user.shown_volume_ml()
    marker = np.zeros(slicer.util.arrayFromVolume(a_volume).shape, np.uint8)
    marker[:5, :40, :40] = 1
    added = a_segmentation.GetSegmentation().AddEmptySegment("", "Lymph node")
    slicer.util.updateSegmentBinaryLabelmapFromArray(marker, a_segmentation, added, a_volume)

    assert a_user.shown_volume_ml() == whole_ml
    assert a_user.segment() is not a_segmentation
    assert a_segmentation.GetSegmentation().GetSegment(added)


def test_an_emptied_segmentation_has_no_measurements(a_user, a_segmentation):
    a_segmentation.GetSegmentation().RemoveAllSegments()
    a_user.finish()

    assert "The mask is empty" in a_user.ui.volumeLabel.text
    assert table_rows() == {}
    assert not a_user.ui.copyButton.enabled


def test_a_deleted_result_leaves_the_panel(a_user, a_segmentation):
    slicer.mrmlScene.RemoveNode(a_segmentation)

    assert not a_user.ui.resultSection.visible


def a_lesion_across(inside):
    """A block that lies half in the true voxels and half behind them."""
    k, _, i = (int(np.median(indices)) for indices in np.nonzero(inside))
    back = np.flatnonzero(inside[k, :, i])[-1]
    lesion = np.zeros_like(inside)
    lesion[k - 1 : k + 2, back - 16 : back + 6, i - 10 : i + 10] = True
    return lesion


@pytest.mark.parametrize("zones", [False, True])
def test_a_painted_lesion_and_the_gland_take_nothing_from_each_other(a_user, a_volume, zones):
    a_user.ui.zonesCheckBox.checked = zones
    node = a_user.segment()
    whole_ml, gland = a_user.shown_volume_ml(), labels_of(node, a_volume) > 0
    a_user.click("editButton")
    lesion_id, lesion = node.GetSegmentation().AddEmptySegment("", "Lesion 1"), a_lesion_across(gland)

    a_user.paint(lesion_id, lesion)
    assert a_user.shown_volume_ml() == whole_ml

    a_user.paint(node.GetSegmentation().GetNthSegmentID(0), lesion)
    assert np.array_equal(voxels_in(node, lesion_id, a_volume), lesion)


def test_a_painted_zone_still_replaces_the_other(a_user, a_volume):
    a_user.click("zonesCheckBox")
    node = a_user.segment()
    before, ids = labels_of(node, a_volume), node.GetSegmentation().GetSegmentIDs()
    stroke = a_lesion_across(before > 0)
    a_user.click("editButton")

    for label in (1, 2):
        a_user.paint(ids[label - 1], stroke)
        assert np.array_equal(labels_of(node, a_volume), np.where(stroke, label, before))


def test_the_editor_gets_its_own_setting_back_for_other_segmentations(a_user, a_segmentation):
    a_user.click("editButton")
    editor = a_user.host.editor
    assert editor.node.GetOverwriteMode() == editor.node.OverwriteNone

    editor.setSegmentationNode(slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode"))

    assert editor.node.GetOverwriteMode() == editor.node.OverwriteAllSegments


@pytest.mark.parametrize("zones", [False, True])
def test_a_painted_lesion_is_exported_beside_the_whole_gland(a_user, a_demo, tmp_path, zones):
    write_classic(sitk.Cast(a_demo[0], sitk.sitkUInt16), tmp_path / "series")
    a_user.click("loadDicomButton", tmp_path / "series")
    a_user.finish()
    a_user.ui.zonesCheckBox.checked = zones
    node, volume = a_user.segment(), a_user.ui.volumeSelector.currentNode()
    before = labels_of(node, volume)
    a_user.click("editButton")
    a_user.paint(node.GetSegmentation().AddEmptySegment("", "Lesion 1"), lesion := a_lesion_across(before > 0))
    a_user.host.select_module("AtlasReplay")

    for format_name, file in (("Slicer segmentation", "all.seg.nrrd"), ("DICOM Segmentation", "all.dcm")):
        a_user.export(format_name, tmp_path / file)
        found = read_segmentation(tmp_path / file, open_scan(tmp_path / "series"))
        assert np.array_equal(labels_in(found), before) and np.array_equal(found.voxels(found.others), lesion)
        assert (found.gland.author, found.others[0].structure.name) == ("automatic", "Lesion 1")
    a_user.export("NIfTI", tmp_path / "mask.nii.gz")
    assert "mask_Lesion_1.nii.gz" in a_user.ui.statusLabel.text

    loaded = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(tmp_path / "all.seg.nrrd"))
    assert np.array_equal(voxels_in(loaded, loaded.GetSegmentation().GetSegmentIDs()[-1], volume), lesion)


def test_a_corrected_outline_is_no_longer_called_automatic(a_user, a_volume, a_segmentation, tmp_path):
    a_user.click("editButton")
    (gland_id,) = a_segmentation.GetSegmentation().GetSegmentIDs()
    a_user.paint(gland_id, a_lesion_across(labels_of(a_segmentation, a_volume) > 0))

    a_user.logic.export(a_volume, tmp_path / "mask.nii.gz")

    assert read_segmentation(tmp_path / "mask.nii.gz").gland.author == "corrected"
    a_segmentation.GetSegmentation().GetSegment(gland_id).GetTag("DICOM.SegmentAlgorithmType", tag := vtk.reference(""))
    assert tag == "SEMIAUTOMATIC"

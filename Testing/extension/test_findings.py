import subprocess

import numpy as np
import pydicom
import SimpleITK as sitk
import slicer
from extension.user import nodes, voxels_in
from library.hospital_files import voxels_of, write_classic
from library.masks import ball, like
from library.spoiling import followed_up

from AtlasReplayLib import read_segmentation

LEFT_BEHIND_MM = (19, 12, -2)


def draw_lesion(user, scan):
    user.click("drawLesionButton")
    user.paint(user.host.editor.node.GetSelectedSegmentID(), voxels_of(ball(scan, LEFT_BEHIND_MM, 12)) > 0)
    user.host.select_module("AtlasReplay")
    user.finish()


def test_lesions_get_their_place_and_adc_and_reach_text_page_and_dicom(a_user, a_demo, tmp_path):
    ui, scan = a_user.ui, a_demo[0]
    write_classic(scan, tmp_path / "study" / "t2")
    adc = like(scan, 1400 - 600 * voxels_of(ball(scan, LEFT_BEHIND_MM, 12)).astype(int))
    write_classic(adc, tmp_path / "study" / "adc", SeriesNumber=7, SeriesDescription="ep2d_ADC")
    a_user.click("loadDicomButton", tmp_path / "study")
    a_user.finish()
    ui.zonesCheckBox.checked = True
    a_user.segment()
    a_user.expand("findingsSection")

    draw_lesion(a_user, scan)
    ui.piradsComboBox.currentIndex = 4
    a_user.click("pointLesionButton")
    a_user.click_in_view((-8, -8, 0))
    a_user.click("copyButton")

    _, drawn, pointed = slicer.app.clipboard().text().splitlines()
    assert drawn.startswith("Lesion 1: left") and "12 mm" in drawn and "ADC 800" in drawn and "PI-RADS 4" in drawn
    assert pointed.startswith("Point 1: right mid transition zone (right mid TZa)") and "PI-RADS" not in pointed
    assert ui.lesionList.count == 2
    nodes("Crosshair")[0].SetCursorPositionRAS([8, 8, 0])
    assert ui.hoverLabel.text.endswith("right mid TZa")
    a_user.click("adcButton")
    assert [
        slicer.mrmlScene.GetNodeByID(each.GetBackgroundVolumeID()).GetName()[-3:] for each in nodes("SliceComposite")
    ] == ["udy", "udy", "ADC"]

    for name, file in (
        ("Report", "a.pdf"),
        ("measurement", "a.sr.dcm"),
        ("RT", "a.rtstruct.dcm"),
        ("Sectors", "a.seg.nrrd"),
    ):
        a_user.export(name, tmp_path / file)
    assert "PHANTOM-0815" in subprocess.check_output(["pdftotext", tmp_path / "a.pdf", "-"], text=True)
    assert drawn in pydicom.dcmread(tmp_path / "a.sr.dcm").ContentSequence[-1].TextValue
    rois = pydicom.dcmread(tmp_path / "a.rtstruct.dcm").StructureSetROISequence
    assert [each.ROIName for each in rois][-2:] == ["Lesion 1", "Point 1"]
    assert "left mid PZpl" in [each.structure.name for each in read_segmentation(tmp_path / "a.seg.nrrd").others]


def test_a_prior_exam_is_shown_beside_the_scan_and_its_lesion_is_carried(a_user, a_demo, a_segmentation):
    a_user.expand("findingsSection")
    draw_lesion(a_user, a_demo[0])
    later, _, to_prior = followed_up(*a_demo)
    volume = a_user.add(later, "Later")
    node = a_user.segment()

    a_user.ui.priorComboBox.currentIndex = 1
    a_user.finish()

    assert a_user.ui.changeLabel.text.startswith("Since the prior exam: volume")
    carried = voxels_in(node, node.GetSegmentation().GetSegmentIdBySegmentName("Lesion 1 (prior)"), volume)
    truth = voxels_of(sitk.Resample(ball(a_demo[0], LEFT_BEHIND_MM, 12), to_prior, sitk.sitkNearestNeighbor))
    assert np.count_nonzero(carried & truth) > 0.85 * truth.sum()
    red, _, yellow = nodes("SliceComposite")
    assert a_user.ui.volumeSelector.currentNode() is volume and red.GetLinkedControl() and yellow.GetLinkedControl()
    assert slicer.mrmlScene.GetNodeByID(yellow.GetBackgroundVolumeID()).GetName().startswith("T2 registered")

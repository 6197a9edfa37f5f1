"""The panel, the views and the outlines always show one patient."""

from types import SimpleNamespace

import pydicom
import pytest
import SimpleITK as sitk
import slicer
from extension.user import load_outside, nodes, volumes_in_views
from library.hospital_files import write_classic

from AtlasReplayLib import read_scan


@pytest.fixture
def from_database(monkeypatch):
    """A function that loads a folder of one series as Slicer's DICOM module does."""
    files = {}
    monkeypatch.setattr(slicer, "dicomDatabase", SimpleNamespace(fileForInstance=files.get))

    def load(folder):
        first = sorted(folder.iterdir())[0]
        header = pydicom.dcmread(first)
        files[header.SOPInstanceUID] = str(first)
        volume = load_outside(read_scan(folder), f"{header.SeriesNumber}: unnamed")
        volume.SetAttribute("DICOM.instanceUIDs", header.SOPInstanceUID)
        slicer.app.processEvents()
        return volume

    return load


@pytest.mark.parametrize("module", ["AtlasReplay", "Data"])
def test_a_scan_loaded_outside_the_panel_takes_over(a_user, a_volume, a_segmentation, a_demo, module):
    a_user.ui.deformationCheckBox.checked = True
    a_user.finish()
    a_user.host.select_module(module)

    other = load_outside(a_demo[0], "another patient")

    assert not a_segmentation.GetDisplayVisibility()
    assert not any(layers.GetForegroundVolumeID() for layers in nodes("SliceComposite"))
    if module != "AtlasReplay":
        a_user.host.select_module("AtlasReplay")
    assert a_user.finish() is None
    assert (a_user.ui.volumeSelector.currentNode(), a_user.ui.resultSection.visible) == (other, False)
    assert a_user.segment() is a_user.logic.resultOf(other).node


def test_the_panel_follows_the_views_back_and_the_views_follow_the_panel(a_user, a_volume, a_segmentation, a_demo):
    other = a_user.add(a_demo[0], "another patient")

    slicer.util.setSliceViewerLayers(background=a_volume)
    assert a_user.finish() is a_segmentation
    assert a_segmentation.GetDisplayVisibility()

    a_user.ui.volumeSelector.setCurrentNode(other)
    assert (volumes_in_views(), a_segmentation.GetDisplayVisibility()) == ({other}, 0)


def test_a_scripts_result_is_not_drawn_on_another_patient(a_user, a_volume, a_demo):
    a_user.add(a_demo[0], "another patient")

    assert not a_user.logic.segment(a_volume).GetDisplayVisibility()


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2)])
def test_of_files_loaded_together_the_axial_t2_is_chosen(a_user, a_demo, order):
    sagittal = sitk.Image(a_demo[0])
    sagittal.SetDirection((0, 0, -1, 1, 0, 0, 0, -1, 0))
    files = [(sagittal, "t2"), (a_demo[0], "t2_tse"), (a_demo[0], "ep2d_diff_ADC")]

    for index in order:
        load_outside(*files[index])
    a_user.finish()

    chosen = a_user.ui.volumeSelector.currentNode()
    assert (chosen.GetName(), volumes_in_views()) == ("t2_tse", {chosen})


def test_of_a_real_study_the_axial_t2_is_chosen_and_its_outline_stays_on_the_adc(a_user, from_database, real_data):
    folders = sorted({path.parent for path in (real_data / "dicom/ProstateX-0000").rglob("*") if path.is_file()})
    volumes = [from_database(folder) for folder in folders]
    t2 = a_user.ui.volumeSelector.currentNode()
    assert (t2.GetName(), volumes_in_views()) == ("4: unnamed", {t2})
    segmentation = a_user.segment()

    for other in volumes:
        slicer.util.setSliceViewerLayers(background=other)
        assert (a_user.finish(), volumes_in_views()) == (segmentation, {other})
        assert segmentation.GetDisplayVisibility()


def test_another_study_from_the_database_takes_over(a_user, from_database, a_demo, tmp_path):
    scan = sitk.Cast(a_demo[0], sitk.sitkUInt16)
    write_classic(scan, tmp_path / "adc", StudyInstanceUID="1.2.3", SeriesDescription="ADC")
    write_classic(scan, tmp_path / "t2", StudyInstanceUID="1.2.3")
    write_classic(scan, tmp_path / "next", StudyInstanceUID="1.2.4")
    from_database(tmp_path / "adc")
    t2 = from_database(tmp_path / "t2")
    assert a_user.ui.volumeSelector.currentNode() is t2
    segmentation = a_user.segment()

    following = from_database(tmp_path / "next")

    assert (a_user.finish(), a_user.ui.volumeSelector.currentNode()) == (None, following)
    assert not segmentation.GetDisplayVisibility()

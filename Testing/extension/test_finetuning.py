import shutil
from pathlib import Path

import numpy as np
import pytest
import slicer
from extension.user import erase_top_half, have_ended, workers
from host import dialogs
from library.hospital_files import voxels_of
from library.masks import labels_in, write_cohort

from AtlasReplayLib.learning.cohort.layouts import open_cohort
from AtlasReplayLib.names import SHIPPED_MODEL
from AtlasReplayLib.segmentation.model_file import read_model


@pytest.fixture(autouse=True)
def _open_section(a_user):
    from AtlasReplaySlicer.model_store import unusedPath

    a_user.expand("finetuneSection")
    yield
    shutil.rmtree(unusedPath("any").parent, ignore_errors=True)
    a_user.ui.cohortLineEdit.text = ""


@pytest.fixture(scope="module")
def a_cohort(tmp_path_factory, a_model):
    return write_cohort(tmp_path_factory.mktemp("cohort"), a_model.prototypes["UCL-surface"], 6)


def outcome(user):
    user.host.wait_until(lambda: user.ui.finetuneButton.enabled and user.ui.finetuneStatusLabel.text)
    return user.ui.finetuneStatusLabel.text


def only_case(folder):
    cohort = open_cohort(folder)
    (entry,) = cohort.entries
    return cohort.load(entry)


def test_one_click_adds_the_corrected_scan_and_a_second_asks_first(a_user, a_volume, a_segmentation, a_demo, tmp_path):
    a_volume.SetName("Zephyrine Quux")
    edited = erase_top_half(a_segmentation, a_volume)

    a_user.click("addToCohortButton", tmp_path)

    assert outcome(a_user).startswith("Added")
    np.testing.assert_array_equal(voxels_of(only_case(tmp_path).scan.image), voxels_of(a_demo[0]))
    np.testing.assert_array_equal(labels_in(only_case(tmp_path).truth), edited)
    assert not any(b"Quux" in path.name.encode() + path.read_bytes() for path in tmp_path.iterdir())

    edited_again = erase_top_half(a_segmentation, a_volume)
    for answer, expected in ((dialogs.CANCEL, edited), (dialogs.OK, edited_again)):
        a_user.click("addToCohortButton", answer)
        a_user.finish()
        a_user.host.wait_until(lambda: a_user.ui.finetuneButton.enabled)
        np.testing.assert_array_equal(labels_in(only_case(tmp_path).truth), expected)


@pytest.mark.parametrize("interruption", ["cancel", "close the scene"])
def test_segmenting_goes_on_during_finetuning_which_can_be_stopped(a_user, a_segmentation, a_cohort, interruption):
    before = workers()
    a_user.click("cohortFolderButton", a_cohort)
    a_user.ui.stepsSpinBox.value = 50_000
    a_user.click("finetuneButton")
    awaited = "left" if interruption == "cancel" else "Checking"
    a_user.host.wait_until(lambda: awaited in a_user.ui.finetuneStatusLabel.text)
    (own,) = (worker.pid for worker in workers() if worker not in before)

    assert a_user.segment() is a_segmentation
    assert a_user.ui.finetuneCancelButton.visible
    if interruption == "cancel":
        a_user.click("finetuneCancelButton")
    else:
        slicer.mrmlScene.Clear(0)

    a_user.host.wait_until(lambda: have_ended([own]))
    assert outcome(a_user) == "Cancelled."
    assert a_user.ui.modelPathLineEdit.currentPath == ""


@pytest.mark.slow
def test_a_finetuned_model_is_listed_and_active_only_if_better(a_user, a_cohort):
    ui, section = a_user.ui, a_user.host.widget.panel.finetuning
    a_user.click("cohortFolderButton", a_cohort)
    ui.prototypeNameLineEdit.text, ui.stepsSpinBox.value = "Ward/3", 2

    a_user.click("finetuneButton")

    assert "Added the prototype Ward/3" in outcome(a_user)
    active = ui.modelComboBox.currentText
    ui.modelComboBox.currentIndex = ui.modelComboBox.findText("Ward_3")
    path = Path(ui.modelPathLineEdit.currentPath)
    record = read_model(path).history[-1]
    assert active == ("Ward_3" if record["better"] else "Shipped model")
    a_user.host.wait_until(lambda: "Fine-tuned from model" in ui.lineageLabel.text)
    a_user.choose("Ward/3")
    for better, expected in ((False, "Shipped model"), (True, "Ward_3")):
        ui.modelComboBox.currentIndex = 0
        section._finish(record | {"better": better, "coil": "surface", "page": "", "notes": []}, "", path)
        assert ui.modelComboBox.currentText == expected


def test_models_are_exported_imported_and_remembered_for_the_next_scene(a_user, tmp_path):
    exported = tmp_path / "ours.safetensors"
    a_user.click("exportModelButton", tmp_path / "ours")
    assert outcome(a_user).startswith("Wrote")
    assert exported.read_bytes() == SHIPPED_MODEL.read_bytes()
    a_user.click("exportModelButton", exported)
    assert "never overwritten" in outcome(a_user)

    a_user.click("importModelButton", exported)
    a_user.host.wait_until(lambda: a_user.ui.modelComboBox.currentText == "ours")
    exported.write_bytes(b"cut short")
    a_user.click("importModelButton", exported)
    assert "damaged" in outcome(a_user)
    slicer.mrmlScene.Clear(0)
    a_user.finish()

    assert (a_user.ui.modelComboBox.count, a_user.ui.modelComboBox.currentText) == (2, "ours")
    assert read_model(a_user.ui.modelPathLineEdit.currentPath).fingerprint == read_model().fingerprint


def test_the_list_and_the_model_in_use_always_agree(a_user, tmp_path):
    ui, runner = a_user.ui, a_user.host.widget.panel.runner
    own = shutil.copy(SHIPPED_MODEL, tmp_path / "own.safetensors")
    a_user.expand("advancedSection")

    def state():
        a_user.finish()
        slicer.mrmlScene.Clear(0)  # which brings back the remembered choice
        a_user.finish()
        return ui.modelComboBox.currentText, runner.model().path

    ui.modelPathLineEdit.currentPath = str(own)
    assert state() == ("own", str(own))
    ui.modelComboBox.currentIndex = 0
    assert state() == ("Shipped model", None)
    a_user.host.type_text(ui.modelPathLineEdit, str(tmp_path / "other.SAFETENSORS"))
    assert state() == ("other", str(tmp_path / "other.SAFETENSORS"))
    a_user.host.type_text(ui.modelPathLineEdit, "")
    assert state() == ("Shipped model", None)

import json

import numpy as np
import slicer
from extension.user import erase_top_half, labels_of, nodes


def shown(ui):
    labels = (ui.verdictLabel, ui.volumeLabel, ui.densityLabel, ui.prototypeLabel, ui.computedLabel)
    boxes = (ui.selectionComboBox, ui.deviceComboBox, ui.resultComboBox)
    return [*(label.text for label in labels), *(box.currentIndex for box in boxes), ui.zonesCheckBox.checked]


def test_a_saved_scene_brings_back_choices_results_and_what_was_edited(a_user, a_demo, tmp_path):
    ui, scene = a_user.ui, slicer.mrmlScene
    a_user.add(a_demo[0], "not chosen")
    volume = a_user.add(a_demo[0], 'Müller; "50%" <T2>')
    edited = erase_top_half(a_user.segment(), volume)
    a_user.choose("Best for the surface")
    a_user.click("zonesCheckBox")
    a_user.segment()
    ui.psaSpinBox.value = 4.25
    a_user.finish()
    before = shown(ui)
    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))

    scene.Clear(0)
    a_user.finish()
    assert (ui.resultSection.visible, ui.zonesCheckBox.checked, ui.selectionComboBox.currentIndex) == (False, False, 0)
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    latest = a_user.finish()

    volume = ui.volumeSelector.currentNode()
    assert volume.GetName() == 'Müller; "50%" <T2>'
    assert shown(ui) == before
    assert a_user.segment() is latest
    ui.resultComboBox.currentIndex = 0
    kept = a_user.finish()
    assert a_user.segment() not in (kept, latest)
    assert np.array_equal(labels_of(kept, volume), edited)


def test_the_first_releases_stored_format_is_understood(a_user, a_volume):
    """Written out in full, so that a change to what scenes hold fails here."""
    record = {
        "version": 1, "verdict": "review", "reasons": ["A reason."], "prototype": "Retired", "coil": "surface",
        "selection": "dicom", "scores": {"Retired": 0.5}, "zones": False, "device": "cpu", "notes": [],
        "seconds": 0.25, "model": "0123", "checksum": 0,
    }  # fmt: skip
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    node.SetReferenceImageGeometryParameterFromVolumeNode(a_volume)
    node.GetSegmentation().AddEmptySegment("AtlasReplay_41216001")
    block = np.zeros(slicer.util.arrayFromVolume(a_volume).shape, np.uint8)
    block[:10, :32, :32] = 1
    slicer.util.updateSegmentBinaryLabelmapFromArray(block, node, "AtlasReplay_41216001", a_volume)
    node.SetAttribute("AtlasReplay.result", json.dumps(record))
    node.SetNodeReferenceID("AtlasReplay.scan", a_volume.GetID())
    a_volume.SetAttribute("AtlasReplay.patient", '{"version": 1, "psa": 3.0}')
    settings = '{"version": 1, "prototype": "Retired", "zones": true, "unknown": 1}'
    a_user.logic.getParameterNode().SetAttribute("AtlasReplay.settings", settings)

    slicer.mrmlScene.StartState(slicer.mrmlScene.ImportState)
    slicer.mrmlScene.EndState(slicer.mrmlScene.ImportState)

    assert a_user.shown_volume_ml() == round(block.sum() * np.prod(a_volume.GetSpacing()) / 1000, 1)
    assert (a_user.ui.selectionComboBox.currentText, a_user.ui.psaSpinBox.value) == ("Retired", 3.0)
    assert a_user.ui.verdictLabel.text.endswith("A reason.")


def test_a_result_from_a_later_release_is_left_alone(a_user, a_segmentation):
    a_segmentation.SetAttribute("AtlasReplay.result", '{"version": 999}')

    assert a_user.segment() is not a_segmentation
    assert len(nodes("Segmentation")) == 2


def test_a_scene_is_restored_though_events_run_before_its_batch_ends(a_user, a_segmentation, tmp_path):
    scene, volume_ml = slicer.mrmlScene, a_user.shown_volume_ml()
    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    scene.Clear(0)
    a_user.finish()

    scene.StartState(scene.BatchProcessState)
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    slicer.app.processEvents()
    scene.EndState(scene.BatchProcessState)

    assert a_user.shown_volume_ml() == volume_ml
    assert a_user.ui.resultSection.visible


def test_a_scene_of_release_0_2_opens_with_its_edits(a_user, released):
    assert slicer.mrmlScene.ReadFromMRB(str(released / "scene.mrb"), True)
    a_user.finish()

    assert a_user.ui.volumeLabel.text == "60.5 mL (peripheral 13.0, transition 47.5)"
    assert a_user.logic.resultOf(a_user.ui.volumeSelector.currentNode()).edited()

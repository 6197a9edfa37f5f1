import csv
from collections import Counter

import numpy as np
import slicer
from extension.user import erase_top_half, labels_of
from library.masks import labels_in, outline_mm, write_cohort

from AtlasReplayLib import read_segmentation, run_batch


def decisions_in(folder):
    with (folder / "results.csv").open(encoding="utf-8-sig") as file:
        return [row["decision"] for row in csv.DictReader(file)]


def kinds_of_nodes():
    """Apart from what `slicer.util` leaves when a test reads a segment."""
    return Counter(node.GetClassName() for node in slicer.mrmlScene.GetNodes() if "LabelMap" not in node.GetClassName())


def test_a_batch_is_reviewed_by_keys_and_learned_from(a_user, a_model, tmp_path):
    ui, out = a_user.ui, tmp_path / "out"
    run_batch(write_cohort(tmp_path, a_model.prototypes["UCL-surface"], 4) / "imagesTr", out, model=a_model)
    a_user.expand("reviewSection")
    a_user.click("openWorklistButton", out)
    a_user.finish()
    node_kinds = kinds_of_nodes()

    for key in "AX":
        a_user.press(key)
        a_user.finish()
    a_user.press("C")
    border_mm = outline_mm(a_model.segment(sorted(tmp_path.glob("imagesTr/*"))[2]).mask)
    a_user.click_in_view(border_mm[border_mm[:, 0].argmax()] + (6, 0, 0))
    corrected = labels_of(a_user.finish(), ui.volumeSelector.currentNode())
    a_user.host.wait_until(lambda: "1 corrected" in ui.worklistLabel.text)  # with no key pressed
    a_user.press("J")
    erased = erase_top_half(a_user.finish(), ui.volumeSelector.currentNode())
    a_user.press("K")

    np.testing.assert_array_equal(labels_of(a_user.finish(), ui.volumeSelector.currentNode()), corrected)
    assert decisions_in(out) == ["accepted", "rejected", "corrected", "corrected"]
    np.testing.assert_array_equal(labels_in(read_segmentation(max(out.glob("masks/*.corrected.seg.nrrd")))), erased)
    assert kinds_of_nodes() == node_kinds

    a_user.click("learnButton")
    a_user.host.wait_until(lambda: "It has 3 cases, but needs at least 6" in ui.finetuneStatusLabel.text)
    ui.cohortLineEdit.text = ""

    erased = erase_top_half(a_user.finish(), ui.volumeSelector.currentNode())
    slicer.mrmlScene.Clear(0)
    np.testing.assert_array_equal(labels_in(read_segmentation(min(out.glob("masks/*.corrected.seg.nrrd")))), erased)

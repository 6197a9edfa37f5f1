import csv

import pytest
import SimpleITK as sitk
from library.hospital_files import write_classic
from library.masks import labels_in, segmented

from AtlasReplayLib import AtlasReplayError, measure, open_scan, run_batch
from AtlasReplayLib.batch import review
from AtlasReplayLib.batch.output_folder import Layout
from AtlasReplayLib.learning.cohort.layouts import open_cohort


def decisions_in(layout):
    with layout.table.open(encoding="utf-8-sig", newline="") as file:
        return {
            row["scan"]: (row["decision"], row["decided_by"], float(row["volume_ml"])) for row in csv.DictReader(file)
        }


def test_decisions_reach_the_table_survive_a_rerun_and_make_a_cohort(write_scans, tmp_path, a_model, a_demo):
    folder, layout = write_scans("a.nii", "b.nii", "c.nii"), Layout(tmp_path / "out")
    write_classic(a_demo[0], folder / "z", EchoTime=9)
    automatic_ml = run_batch(folder, layout.folder, model=a_model)[0].values["volume_ml"]
    doubtful, first, second, _ = review.worklist(layout)
    assert doubtful.scan == "z/"
    source = review.source_of(doubtful, layout)
    scan = open_scan(source.pop("path"), **source)
    correction = segmented(sitk.BinaryErode(a_demo[1]))
    masks = {path: path.read_bytes() for path in layout.recorded_masks()}

    review.decide(layout, doubtful.mask, "accepted", (correction, scan))
    review.decide(layout, first.mask, "accepted")
    review.decide(layout, second.mask, "rejected")

    decided = decisions_in(layout)
    assert decided == {
        "a.nii": ("accepted", "person", automatic_ml),
        "b.nii": ("rejected", "person", automatic_ml),
        "c.nii": ("", "model", automatic_ml),
        "z/": ("corrected", "person", round(measure(correction).volume_ml, 2)),
    }
    assert layout.page.read_text(encoding="utf-8").count(" by a person") == 3
    assert all(path.read_bytes() == content for path, content in masks.items())
    assert [row.reused for row in run_batch(folder, layout.folder, coil="surface", model=a_model)] == [1, 1, 0, 1]
    assert decisions_in(layout) == decided
    cohort = open_cohort(layout.folder)
    assert [entry.name.split()[0] for entry in cohort.entries] == ["a.nii", "z/"]
    assert (labels_in(cohort.load(cohort.entries[1]).truth) == labels_in(correction)).all()


def test_a_decision_outlives_a_kill_before_the_table_is_written(write_scans, tmp_path, a_model, monkeypatch):
    def killed(*_):
        raise KeyboardInterrupt

    layout = Layout(tmp_path / "out")
    (row,) = run_batch(write_scans("a.nii"), layout.folder, model=a_model)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(review, "write_table_and_page", killed)
        review.decide(layout, row.mask, "rejected")
    assert review.worklist(layout)[0].values["decision"] == decisions_in(layout)["a.nii"][0] == "rejected"
    (tmp_path / "in" / "a.nii").write_text("another scan")
    with pytest.raises(AtlasReplayError, match="has changed since the batch"):
        review.source_of(row, layout)

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from library.masks import PATIENT, dice_in_patient_space, write_cohort
from scipy import stats

from AtlasReplayLib import AtlasReplayError, Model, evaluate, finetune, train
from AtlasReplayLib.cli.main import main
from AtlasReplayLib.learning import loop
from AtlasReplayLib.learning.history import DiceChange, privacy_line
from AtlasReplayLib.learning.trial import Trial
from AtlasReplayLib.names import SHIPPED_MODEL
from AtlasReplayLib.segmentation.model_file import read_model
from AtlasReplayLib.spec import DEFAULT_SPEC, Grid

pytestmark = pytest.mark.usefixtures("brief_runs")
NAME = "Ward <3> $T$"


@pytest.fixture(scope="module")
def a_cohort(tmp_path_factory, a_model):
    return write_cohort(tmp_path_factory.mktemp("cohorts") / PATIENT, a_model.prototypes["UCL-surface"], 6)


@pytest.fixture(scope="module")
def a_trained_model(a_cohort, tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "model.safetensors"
    assert main(["train", str(a_cohort), "-o", str(path), "--steps", "5", "--prototype-scans", "5"]) == 0
    return path


@pytest.fixture(scope="module")
def a_finetuning(a_cohort, tmp_path_factory):
    path = tmp_path_factory.mktemp("tuned") / "model.safetensors"
    return path, finetune(a_cohort, path, name=NAME, steps=6)


def stop_at(last_step, seen):
    def progress(stage, done, total):
        if stage == "Training":
            seen.append(done)
            if done == last_step:
                raise KeyboardInterrupt

    return progress


def assert_names_nobody(path, cohort):
    data = path.read_bytes()
    for secret in (PATIENT, *PATIENT.split("-"), str(cohort.parent), "imagesTr"):
        assert secret.encode() not in data


def test_an_interrupted_run_resumes_to_the_same_model(a_cohort, a_trained_model, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
    path, steps = tmp_path / "model.safetensors", []
    with pytest.raises(KeyboardInterrupt):
        train([a_cohort], path, steps=5, prototype_scans=5, progress=stop_at(3, steps))
    (checkpoint,) = tmp_path.iterdir()
    assert_names_nobody(checkpoint, a_cohort)
    with pytest.raises(KeyboardInterrupt):
        train([a_cohort], path, steps=5, prototype_scans=5, seed=1, progress=stop_at(1, steps))
    train([a_cohort], path, steps=5, prototype_scans=5, progress=stop_at(None, steps))
    assert steps == [1, 2, 3, 1, 4, 5]  # the run with another seed began afresh
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == a_trained_model.read_bytes()


def test_a_model_trained_by_default_is_private(a_cohort, a_trained_model, a_model):
    (prototype,) = Model.load(a_trained_model).prototypes.values()
    assert not prototype.public
    np.testing.assert_array_equal(prototype.channels[1], a_model.prototypes["UCL-surface"].channels[1])
    assert_names_nobody(a_trained_model, a_cohort)


def test_a_model_is_never_overwritten(a_cohort, a_trained_model, capsys):
    before = a_trained_model.read_bytes()
    assert main(["finetune", str(a_cohort), "--model", str(a_trained_model), "-o", str(a_trained_model)]) == 1
    assert "never overwritten" in capsys.readouterr().err
    assert a_trained_model.read_bytes() == before


def test_a_prototype_of_fewer_than_five_scans_is_refused(a_cohort, tmp_path):
    with pytest.raises(AtlasReplayError, match="at least 5 scans"):
        train([a_cohort], tmp_path / "model.safetensors", prototype_scans=4, public_data=True)
    assert not list(tmp_path.iterdir())


def test_finetuning_adds_the_named_prototype_and_changes_no_shared_weight(a_finetuning, a_model, a_cohort):
    path, _ = a_finetuning
    child = Model.load(path)
    assert list(child.prototypes) == [*a_model.prototypes, NAME]
    assert child.prototypes[NAME].has_zones
    assert child.history[:-1] == a_model.history
    assert child.history[-1]["parent"] == a_model.fingerprint
    assert child.history[-1]["scans"] == {NAME: 6}
    np.testing.assert_equal(read_model(path).weights, read_model().weights)
    assert all(change.ndim == 1 and change.any() for change in child.prototypes[NAME].norms.values())
    assert {name.partition(".")[0] for name in child.prototypes[NAME].norms} == {"tissue", "locator"}
    assert_names_nobody(path, a_cohort)


def test_the_report_scores_every_case_and_gives_no_privacy_figure_for_six(a_finetuning, a_model, a_cohort):
    path, report = a_finetuning
    assert report["held_back"]["count"] == 6
    assert min(report["held_back"]["before"], report["held_back"]["after"]) > 0.85
    assert report.interval[0] < report.held_back.after - report.held_back.before + 0.001
    assert report.earlier.keys() == a_model.prototypes.keys()
    assert report.membership is None
    assert "too few" in privacy_line(report)
    assert set(path.parent.iterdir()) == {path, Path(report["plot"]), Path(report["page"])}
    assert_names_nobody(Path(report["plot"]), a_cohort)
    assert PATIENT not in json.dumps(report)


def test_the_page_shows_each_case_and_keeps_text_as_text(a_finetuning):
    page = Path(a_finetuning[1].page).read_text(encoding="utf-8")
    assert all(f"{PATIENT}-{index}" in page for index in range(6))
    assert page.count('src="data:image/jpeg') >= 6
    assert "Ward &lt;3&gt; $T$" in page
    assert "<3>" not in page
    assert "http://" not in page and "https://" not in page


def test_only_a_model_whose_every_weight_saw_private_scans_says_so(a_trained_model, a_finetuning, capsys):
    for path, is_exposed in ((a_trained_model, True), (a_finetuning[0], False), (SHIPPED_MODEL, False)):
        assert main(["info", "--model", str(path)]) == 0
        assert ("can tell that it was used" in capsys.readouterr().out) is is_exposed


def test_evaluate_compares_with_the_parent_and_knows_the_cohort_that_was_learned(a_finetuning, a_cohort, capsys):
    command = ["evaluate", str(a_cohort), "--model", str(a_finetuning[0]), "--against", "shipped", "--json"]
    assert main(command) == 0
    (site,) = json.loads(capsys.readouterr().out)["sites"]
    differences = [case["dice"] - case["dice_against"] for case in site["cases"]]
    assert any(differences)
    assert site["difference"]["interval"] == pytest.approx(stats.ttest_1samp(differences, 0).confidence_interval())
    assert [warning.split(" of ")[0] for warning in site["warnings"]] == ["The model learned from these very scans"]


def test_a_parent_that_knows_the_cohort_does_not_win_by_that(a_cohort, a_finetuning, tmp_path, monkeypatch):
    def memorised(model, labelled, case):
        return Trial(0.99 if model.fingerprint == parent else 0.9, 0.1, None)

    parent = read_model(a_finetuning[0]).fingerprint
    for module in ("trial", "comparison"):
        monkeypatch.setattr(f"AtlasReplayLib.learning.{module}.tried", memorised)
    monkeypatch.setattr("AtlasReplayLib.learning.comparison._on_synthetic_scans", lambda *_: DiceChange(0.9, 0.9))
    report = finetune(a_cohort, tmp_path / "again.safetensors", model=a_finetuning[0], steps=1)
    assert report.interval[1] < 0
    assert (report.gain, report.better) == ("not shown", False)
    assert "already learned" in report.notes[0]
    assert not a_finetuning[1].notes


def test_a_misplaced_mask_stops_finetuning_before_it_trains(a_cohort, tmp_path):
    cohort = shutil.copytree(a_cohort, tmp_path / "cohort")
    mask = sitk.ReadImage(path := cohort / "labelsTr" / f"{PATIENT}-2.nii")
    sitk.WriteImage(sitk.Resample(mask, sitk.TranslationTransform(3, (22, 0, 0)), sitk.sitkNearestNeighbor), path)
    with pytest.raises(AtlasReplayError, match=rf"{PATIENT}-2: The mask is misplaced: it lies 2\d mm"):
        finetune(cohort, tmp_path / "model.safetensors", progress=stop_at(1, []))
    assert list(tmp_path.iterdir()) == [cohort]


def test_a_finetuned_model_still_segments_and_still_doubts(a_finetuning, a_demo):
    child, (scan, truth) = Model.load(a_finetuning[0]), a_demo
    result = child.segment(scan)
    assert result.verdict == "ok"
    assert dice_in_patient_space(result.mask, truth) > 0.9
    assert child.segment(scan[:, :, : scan.GetDepth() // 2 + 2]).verdict == "review"


def test_a_model_of_another_shape_describes_itself_and_runs_beside_the_shipped_one(a_cohort, a_model, a_demo, tmp_path):
    grids = {"image_grid": Grid((16, 64, 64), (2.0, 2.0, 2.0)), "prototype_grid": Grid((24, 64, 64), (2.5, 2.5, 2.2))}
    spec = replace(DEFAULT_SPEC, tissue_widths=(16, 24), registrar_widths=(16, 16), **grids)
    report = train(a_cohort, tmp_path / "small", spec=spec, steps=3, prototype_scans=5, public_data=True)
    small = Model.load(tmp_path / "small")
    assert (small.spec, report.steps, report["steps"]) == (spec, 3, 3)
    assert small.prototypes.popitem()[1].channels.shape == (3, 24, 64, 64)
    assert dice_in_patient_space(a_model.segment(a_demo[0]).mask, a_demo[1]) > 0.9


def test_evaluate_names_the_split_and_takes_test_scans_only_where_they_have_labels(a_model, tmp_path):
    write_cohort(tmp_path, a_model.prototypes["UCL-surface"], 2)
    write_cohort(tmp_path, a_model.prototypes["UCL-surface"], 1, "Ts")
    (site,) = evaluate(a_model, tmp_path).sites
    assert (site.split, site.count) == ("imagesTs", 1)
    shutil.rmtree(tmp_path / "labelsTs")
    (site,) = evaluate(a_model, str(tmp_path))["sites"]
    assert (site["split"], site["count"]) == ("imagesTr", 2)
    assert "no labelled test scans" in site.warnings[0]

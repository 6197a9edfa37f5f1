import csv
import json
import re
import shutil
from itertools import islice

import pytest
import SimpleITK as sitk
from library.masks import write_cohort
from library.processes import run_python

from AtlasReplayLib.cli.main import main
from AtlasReplayLib.names import SHIPPED_MODEL
from AtlasReplayLib.study import experiments, methods, penalties, sheets
from AtlasReplayLib.study.result_tables import written
from AtlasReplayLib.study.setup import Study

METHODS = ["ewc", "bic", "atlas-replay-paper", "atlas-replay"]


@pytest.fixture(scope="module")
def cohorts(tmp_path_factory, a_model):
    folders = [tmp_path_factory.mktemp("study") / name for name in ("UCL", "HK")]
    for folder, name in zip(folders, ("UCL-surface", "HK-endorectal"), strict=True):
        write_cohort(folder, a_model.prototypes[name], 7)
        write_cohort(folder, a_model.prototypes[name], 1, "Ts")
        description = folder / "dataset.json"
        description.write_text(json.dumps(json.loads(description.read_text()) | {"name": folder.name}))
    return folders


def run_study(name, cohorts, folder, *options, steps=2):
    return main(["study", name, *map(str, cohorts), "-o", str(folder), "--steps", str(steps), *options])


@pytest.fixture(scope="module")
def a_study(cohorts, tmp_path_factory, brief_runs):
    folder, training_scans = tmp_path_factory.mktemp("results"), Study.training_scans
    (folder / "work").mkdir()
    for sites in ("1", "2", "1+2"):  # two steps would learn nothing, so the shipped model stands in for first stages
        shutil.copy(SHIPPED_MODEL, folder / "work" / f"first_{sites}.safetensors")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(penalties, "_FISHER_STEPS", 2)
        patch.setattr(Study, "training_scans", lambda *site: islice(training_scans(*site), 2))
        patch.setattr(experiments, "_LAMBDAS", (2.2,))
        patch.setattr(experiments, "_LARGER_LAMBDAS", {"ewc": (1_000,), "rwalk": ()})
        patch.setattr(sheets, "_SHEETS_PER_KIND_AND_SITE", 1)
        assert run_study("all", cohorts, folder, "--methods", *METHODS) == 0
    return folder


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
def test_the_summary_follows_from_the_stage_by_site_tables(a_study):
    summary = {row["method"]: row for row in rows_of(a_study / "summary.csv")}
    matrix = rows_of(a_study / "dice-bic.csv")
    assert list(summary) == METHODS
    assert [row["after"] for row in matrix] == ["UCL", "HK"]
    bic, default = ({key: float(cell) for key, cell in list(summary[name].items())[1:]} for name in METHODS[1::2])
    assert bic["bwt"] == pytest.approx(float(matrix[1]["UCL"]) - float(matrix[0]["UCL"]), abs=2e-4)
    assert bic["gap"] == pytest.approx(bic["dice"] - default["dice"], abs=2e-4)
    assert min(bic["dice"], default["dice"], float(summary["ewc"]["dice"])) > 0.85
    assert default["largest_fall"] == 0
    assert all(0 <= bic[name] <= 1 for name in ("membership", "membership_change"))
    assert [(row["site"], row["count"]) for row in rows_of(a_study / "finetunings.csv")] == [("HK", "7")]


@pytest.mark.slow
def test_the_further_studies_write_their_tables_and_plots(a_study):
    plots = {"radar", "masks-over-time", "prototypes", "loss", "one-site"}
    assert {path.stem for path in a_study.glob("*.png")} == plots
    by_prototype = [row for row in rows_of(a_study / "prototypes.csv") if row["method"] != "atlas-replay-paper"]
    assert [row["prototype"] for row in by_prototype] == ["UCL", "HK"] * 2
    first, tuned, joint_first, joint_second = ((row["UCL"], row["HK"]) for row in by_prototype)
    assert first == joint_first  # both began as one model, and learning HK leaves UCL's prototype alone
    assert len({first, tuned, joint_second}) == 3
    assert min(float(row["mean"]) for row in by_prototype) > 0.85
    losses = [row["method"] for row in rows_of(a_study / "loss.csv")]
    assert losses == ["cross-entropy-0", "cross-entropy-1", "cross-entropy-2", "u-net", "atlas-replay"]
    assert [row["trained_on"] for row in rows_of(a_study / "one-site.csv")] == ["UCL", "HK"] * 3
    searched = {(row["method"], row["lambda"]): row["dice"] for row in rows_of(a_study / "lambdas.csv")}
    assert list(searched) == [("ewc", "2.2"), ("ewc", "1000"), ("rwalk", "2.2")]
    assert searched["ewc", "2.2"] == rows_of(a_study / "summary.csv")[0]["dice"]


@pytest.mark.slow
def test_methods_that_begin_alike_share_their_first_stage(a_study):
    first_stages = {path.stem for path in (a_study / "work").glob("*_1.safetensors")}
    assert first_stages == {f"{name}_1" for name in ("first", "sequential", "ewc", "rwalk", "atlas-replay-paper")}


@pytest.mark.slow
def test_a_second_run_trains_nothing(cohorts, a_study, monkeypatch):
    summary = rows_of(a_study / "summary.csv")
    for name in ("fit", "finetune"):
        monkeypatch.delattr(methods, name)
    assert run_study("continual", cohorts, a_study, "--methods", *METHODS) == 0
    assert rows_of(a_study / "summary.csv") == summary


@pytest.mark.slow
def test_a_folder_is_not_reused_for_other_steps_or_test_scans(cohorts, a_study, tmp_path, capsys):
    changed = shutil.copytree(cohorts[1], tmp_path / "HK")
    (mask,) = (changed / "labelsTs").iterdir()
    sitk.WriteImage(sitk.BinaryErode(sitk.ReadImage(mask)), mask)
    for sites, steps in ((cohorts, 3), ([cohorts[0], changed], 2)):
        assert run_study("loss", sites, a_study, steps=steps) == 1
        assert "other cohorts, steps or seed" in capsys.readouterr().err


def test_a_test_scan_that_another_site_trains_on_is_refused(cohorts, tmp_path, capsys):
    leaking = shutil.copytree(cohorts[1], tmp_path / "HK")
    for kind in ("images", "labels"):
        shutil.copy(min((cohorts[0] / f"{kind}Tr").iterdir()), leaking / f"{kind}Ts")
    assert run_study("continual", [cohorts[0], leaking], tmp_path / "out") == 1
    assert re.search("HK's test case .* is the same scan as UCL's training case", capsys.readouterr().err)


def test_a_sites_name_stays_text_in_a_spreadsheet(tmp_path):
    written([{"after": "=north", "=north": -0.5}], tmp_path / "table.csv")
    assert rows_of(tmp_path / "table.csv") == [{"after": "'=north", "'=north": "-0.5"}]


@pytest.mark.slow
def test_sheets_are_scored_against_their_key(a_study, tmp_path, capsys):
    assert len(rows_of(a_study / "sheets/answers.csv")) == len(list(a_study.glob("sheets/*.png"))) == 4
    assert {row["reader"] for row in rows_of(a_study / "privacy.csv")} == {"automatic"}
    key = json.loads((a_study / "work/sheets.json").read_text())
    form = tmp_path / "reader.csv"
    form.write_text("My answers\nSheet;Answer\n" + "".join(f"{n};{key[n]['member'].lower()}\n" for n in key))

    assert [row["mcc"] for row in sheets.score_answers(a_study, [form])] == [1, 1]
    form.write_text("sheet,answer\n1,D\n")
    assert main(["study", "answers", str(a_study), str(form)]) == 1
    assert "line 2" in capsys.readouterr().err


def test_a_cohort_without_test_scans_is_refused(cohorts, tmp_path, a_model, capsys):
    write_cohort(tmp_path / "east", a_model.prototypes["UCL-surface"], 1)
    assert run_study("continual", [cohorts[0], tmp_path / "east"], tmp_path / "out") == 1
    assert "no test scans" in capsys.readouterr().err


def test_segmenting_imports_nothing_of_the_study():
    code = "import sys; from AtlasReplayLib import Model; print([m for m in sys.modules if 'Lib.study' in m])"
    assert run_python(code).stdout.strip() == "[]"

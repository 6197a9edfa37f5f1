import csv
import shutil
import subprocess
from dataclasses import replace

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from library.hospital_files import ODD_NAME, assert_same_image, small_scan, voxels_of, write_classic, write_non_image
from library.locks import held_open
from library.processes import COMMAND, wait_until

from AtlasReplayLib import AtlasReplayError, read_scan
from AtlasReplayLib.batch.running import run_batch
from AtlasReplayLib.files import PARTIAL_PREFIX
from AtlasReplayLib.imaging.reading import read_image
from AtlasReplayLib.imaging.writing import write_image
from AtlasReplayLib.segmentation.model_file import read_model, write_model


@pytest.fixture
def out(tmp_path):
    return tmp_path / ODD_NAME


def table_in(folder):
    with (folder / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def dates_of_masks(folder):
    masks = (path for path in (folder / "masks").rglob("*.nii.gz") if PARTIAL_PREFIX not in str(path))
    return {path: path.stat().st_mtime_ns for path in masks}


def test_every_scan_of_a_tree_gets_its_own_row_and_mask(write_scans, out, a_model, a_demo):
    folder = write_scans("a/t2.nii.gz", "b/t2.nii.gz", "b/T2.nrrd", f"{ODD_NAME}/t2.mha")
    write_classic(a_demo[0], folder / "007" / "t2")
    write_classic(small_scan(), folder / "007" / "adc", SeriesDescription="ADC")
    (folder / "a" / "notes.txt").write_text("not a scan")
    (folder / "a" / "._t2.nii.gz").write_text("left by macOS")
    rows = run_batch(folder, out, model=a_model)
    assert [row["scan"] for row in table_in(out)] == [
        "007/",
        f"{ODD_NAME}/t2.mha",
        "a/t2.nii.gz",
        "b/T2.nrrd",
        "b/t2.nii.gz",
    ]
    assert len({row.mask.casefold() for row in rows}) == 5
    assert rows[2].mask == "masks/a/t2.nii.gz"
    for row in table_in(out):
        result = a_model.segment(read_scan(folder / row["scan"]))
        assert_same_image(read_image(out / row["mask"]), result.mask)
        assert (row["verdict"], float(row["volume_ml"])) == (result.verdict, pytest.approx(result.volume_ml, abs=0.01))


def test_bad_scans_get_their_rows_and_the_rest_go_on(write_scans, out, a_model):
    folder = write_scans("1 good.nii.gz", "2 cut.nii.gz", "3 tiny shear.nii", "4 large shear.nii", "7 good.nii.gz")
    (folder / "2 cut.nii.gz").write_bytes((folder / "2 cut.nii.gz").read_bytes()[:9999])
    for name, shear_mm in (("3 tiny shear.nii", 0.003), ("4 large shear.nii", 0.9)):
        image = nibabel.load(folder / name, mmap=False)
        affine = image.affine + np.outer([1, 0, 0, 0], [0, 0, shear_mm, 0])
        nibabel.save(nibabel.Nifti1Image(np.asarray(image.dataobj), affine), folder / name)
    write_image(small_scan() * 0, folder / "5 blank.nrrd")
    (folder / "6 broken.dcm").write_text("not DICOM")
    rows = run_batch(folder, out, model=a_model)
    causes = {"2": "truncated", "4": "large shear.nii is sheared", "5": "blank", "6": "not a scan"}
    assert [row.scan[0] for row in rows] == list("1234567")
    for row in rows:
        assert (row.verdict == "failed") == (row.scan[0] in causes) == (not row.mask)
        assert causes.get(row.scan[0], "") in " ".join(row.reasons)
    assert len(dates_of_masks(out)) == 3


def test_two_patients_in_one_folder_get_a_seg_each(tmp_path, out, a_model, a_demo):
    (tmp_path / "in").mkdir()
    for patient in "AB":
        for path in write_classic(a_demo[0], tmp_path / patient, PatientID=patient):
            path.rename(tmp_path / "in" / f"{patient}{path.name}")
    rows = run_batch(tmp_path / "in", out, ending=".dcm", model=a_model)
    assert [pydicom.dcmread(out / row.mask).PatientID for row in rows] == ["A", "B"]


def test_a_list_gives_coil_and_psa_density(write_scans, out, a_model):
    folder = write_scans("a.nii")
    (folder / "list.csv").write_text("scan;coil;psa\na.nii;surface;6,5\ngone.nii;;\n")
    run_batch(folder / "list.csv", out, zones=False, model=a_model)
    done, gone = table_in(out)
    assert (done["coil"], done["selection"]) == ("surface", "coil")
    assert float(done["psa_density"]) == pytest.approx(6.5 / float(done["volume_ml"]), rel=0.01)
    assert gone["verdict"] == "failed" and "No such file" in gone["reasons"]


def test_zones_reach_the_mask_and_the_table(write_scans, out, a_model):
    zoned = next(name for name, prototype in a_model.prototypes.items() if prototype.has_zones)
    run_batch(write_scans("a.nii"), out, prototype=zoned, zones=True, ending=".seg.nrrd", model=a_model)
    (row,) = table_in(out)
    assert set(np.unique(voxels_of(read_image(out / row["mask"])))) == {0, 1, 2}
    assert float(row["peripheral_ml"]) + float(row["transition_ml"]) == pytest.approx(float(row["volume_ml"]), abs=0.02)


def test_only_what_changed_is_redone(write_scans, tmp_path, out, a_model):
    def reused(options=None, model=a_model):
        return [row.reused for row in run_batch(folder, out, **options or {}, model=model)]

    folder = write_scans("a.nii", "b.nii")
    assert reused() == [False, False]
    table = table_in(out)
    (folder / "a.nii").touch()
    assert reused() == [True, True]
    assert table_in(out) == table
    write_image(read_scan(folder / "b.nii") + 1, folder / "b.nii")
    assert reused() == [True, False]
    assert len(dates_of_masks(out)) == 3
    (out / "masks" / "a.nii.gz").unlink()
    assert reused() == [False, True]
    assert reused({"coil": "surface"}) == [False, False]
    write_model(replace(read_model(), history=[{"steps": 1}]), tmp_path / f"{ODD_NAME}.safetensors")
    assert reused({"coil": "surface"}, tmp_path / f"{ODD_NAME}.safetensors") == [False, False]


def test_a_scan_that_went_bad_fails_and_its_old_mask_keeps_a_row_of_its_own(write_scans, out, a_model):
    folder = write_scans("a.nii")
    run_batch(folder, out, model=a_model)
    masks = dates_of_masks(out)
    (folder / "a.nii").write_text("damaged")
    assert [row.verdict for row in run_batch(folder, out, model=a_model)] == ["failed"]
    assert dates_of_masks(out) == masks
    assert [(row["verdict"], "earlier batch" in row["notes"]) for row in table_in(out)] == [
        ("failed", False),
        ("ok", True),
    ]


def test_a_rerun_with_a_wrong_option_removes_nothing(write_scans, out, a_model):
    folder = write_scans("a.nii")
    (first,) = run_batch(folder, out, model=a_model)
    masks = dates_of_masks(out)
    report = run_batch(folder, out, channel=3, model=a_model)
    assert report.counts()["failed"] == 1 and "no channel 3" in report[0].failure
    assert dates_of_masks(out) == masks
    assert [float(row["volume_ml"]) for row in table_in(out)] == [first.values["volume_ml"]]


def test_two_months_with_the_same_names_share_a_folder(write_scans, out, a_model):
    folder = write_scans("jan/case1.nii.gz", "feb/case1.nii.gz")
    (folder / "jan" / "case2.nii").write_text("damaged")
    january = run_batch(folder / "jan", out, model=a_model)
    masks = dates_of_masks(out)
    (february,) = run_batch(folder / "feb", out, model=a_model)
    assert masks.items() < dates_of_masks(out).items()
    assert [(row["mask"], row["source"]) for row in table_in(out)] == [
        (february.mask, str(folder / "feb" / "case1.nii.gz")),
        (january[0].mask, str(folder / "jan" / "case1.nii.gz")),
        ("", str(folder / "jan" / "case2.nii")),
    ]
    assert [run_batch(folder / month, out, model=a_model)[0].reused for month in ("feb", "jan")] == [True, True]
    assert len(table_in(out)) == 3


def test_one_batch_at_a_time_owns_a_folder(write_scans, out, a_model):
    def start_another(stage, done, total):
        if (stage, done) == ("Segmenting", 0):
            refusals.append(subprocess.run([*COMMAND, "batch", folder, "-o", out], capture_output=True))

    folder, refusals = write_scans("a.nii"), []
    run_batch(folder, out, model=a_model, progress=start_another)
    assert refusals[0].returncode == 1 and b"Another batch is writing" in refusals[0].stderr
    assert run_batch(folder, out, model=a_model)[0].reused


def test_every_input_is_a_row_or_is_passed_over(write_scans, tmp_path, out, a_model, a_demo):
    folder = write_scans("a.nii")
    slices = write_classic(a_demo[0], tmp_path / "study", AccessionNumber="A17", StudyDate="20240229")
    shutil.make_archive(folder / "zipped", "zip", tmp_path / "study")
    for number in (4, 7):
        write_classic(a_demo[0] + number, folder / "repeated" / str(number), SeriesNumber=number)
    write_classic(small_scan(), folder / "repeated" / "9", SeriesNumber=9, SeriesDescription="ADC")
    write_non_image(slices[0], folder / "card" / "XX_0001")
    sitk.WriteImage(a_demo[0], tmp_path / "pair.hdr")
    for part in tmp_path.glob("pair.*"):
        part.rename(folder / part.name)
    write_image(a_demo[1], folder / "a_label.nii")
    (folder / "lost").mkdir()
    for name in ("lost/IM1", "lost/IM2", "done.txt", ".hidden.nii"):
        (folder / name).touch()

    report = run_batch(folder, out, model=a_model)

    assert [(row.scan, row.verdict) for row in report] == [
        ("a.nii", "ok"),
        ("lost/IM1", "failed"),
        ("pair.hdr", "ok"),
        ("repeated/ (series 4)", "ok"),
        ("repeated/ (series 7)", "ok"),
        ("zipped.zip", "ok"),
    ]
    with (out / "passed-over.csv").open(encoding="utf-8-sig", newline="") as file:
        assert dict(csv.reader(file)) == {
            "input": "reason",
            "a_label.nii": "a label map",
            "repeated/9/ (series 9)": "another series of a study",
            "card/XX_0001": "a DICOM object that is not an image",
            "done.txt": "an empty file",
            "lost/IM2": "an empty file",
            ".hidden.nii": "hidden",
        }
    zipped, header = table_in(out)[-1], pydicom.dcmread(slices[0])
    assert [zipped[name] for name in ("patient_id", "accession_number", "study_date", "series_uid", "model")] == [
        header.PatientID,
        "A17",
        "2024-02-29",
        header.SeriesInstanceUID,
        a_model.fingerprint[:12],
    ]


def test_the_table_follows_a_corrected_mask_and_neither_is_ever_lost(write_scans, out, a_model):
    folder, mask = write_scans("a.nii"), out / "masks" / "a.nii.gz"
    run_batch(folder, out, model=a_model)
    eroded = sitk.BinaryErode(read_image(mask))
    write_image(eroded, mask)
    corrected, volume_ml = mask.read_bytes(), voxels_of(eroded).sum() * np.prod(eroded.GetSpacing()) / 1000
    (out / "results.csv").write_text("checked")
    for options in ({}, {"coil": "surface"}, {"channel": 3}):
        assert run_batch(folder, out, model=a_model, **options)[0].reused
        (row,) = table_in(out)
        assert (row["verdict"], row["outline"]) == ("ok", "corrected")
        assert float(row["volume_ml"]) == pytest.approx(volume_ml, abs=0.01)
    assert mask.read_bytes() == corrected
    assert [path.read_text() for path in out.glob("*.edited-*")] == ["checked"]


def test_a_mask_or_table_that_another_program_holds_open_is_named_and_kept(write_scans, out, a_model):
    folder, mask = write_scans("a.nii"), out / "masks" / "a.nii.gz"
    run_batch(folder, out, model=a_model)
    before = mask.read_bytes()
    with held_open(mask):
        (row,) = run_batch(folder, out, coil="surface", model=a_model)
    assert "open in another program" in (row.failure or row.reasons[0])
    assert mask.read_bytes() == before
    table = table_in(out)
    with held_open(out / "results.csv"), pytest.raises(AtlasReplayError, match=r"results\.csv.*open in another"):
        run_batch(folder, out, model=a_model)
    assert table_in(out) == table
    assert run_batch(folder, out, model=a_model)[0].reused
    assert not list(out.glob("*.edited-*"))


def test_outputs_inside_the_input_folder_are_not_taken_for_scans(write_scans, a_model):
    folder = write_scans("a.nii")
    for out in (folder / "first", folder, folder):
        assert [row.scan for row in run_batch(folder, out, model=a_model)] == ["a.nii"]


def test_what_would_fail_every_scan_is_refused_at_once(write_scans, tmp_path, out, a_model):
    folder = write_scans("a.nii")
    (tmp_path / "empty").mkdir()
    (folder / "results.csv").write_text("scan\na.nii\n")
    for source, target, options, cause in (
        (tmp_path / "empty", out, None, "no scans"),
        (tmp_path / "gone", out, None, "No such file"),
        (folder / "a.nii", out, None, "neither a folder nor a CSV"),
        (folder, out, {"prototype": "nobody"}, "nobody"),
        (folder, folder / "a.nii" / "out", None, "Cannot write"),
        (folder / "results.csv", folder, None, "overwrite the input"),
    ):
        with pytest.raises(AtlasReplayError, match=cause):
            run_batch(source, target, **options or {}, model=a_model)
    assert not out.exists()


def test_many_scans_with_one_corrupt_survive_a_kill_and_a_cancel(write_scans, out, a_model):
    folder = write_scans("00.nii.gz")
    for index in range(1, 20):
        shutil.copy(folder / "00.nii.gz", folder / f"{index:02}.nii.gz")
    (folder / "07.nii.gz").write_text("corrupt")
    with subprocess.Popen([*COMMAND, "batch", folder, "-o", out]) as command:
        try:
            wait_until(lambda: command.poll() is not None or len(list(out.glob("masks/*.nii.gz"))) >= 4)
        finally:
            command.kill()
    assert 4 <= len(dates_of_masks(out)) < 19

    def cancel_midway(stage, done, total):
        if done == 12:
            raise KeyboardInterrupt

    after_kill = dates_of_masks(out)
    (out / "masks" / f"{PARTIAL_PREFIX}left").mkdir()
    with pytest.raises(KeyboardInterrupt):
        run_batch(folder, out, model=a_model, progress=cancel_midway)
    after_cancel = dates_of_masks(out)
    rows = run_batch(folder, out, model=a_model)
    assert after_kill.items() < after_cancel.items() < dates_of_masks(out).items()
    assert sum(row.reused for row in rows) == len(after_cancel)
    assert [row["scan"] for row in table_in(out) if row["verdict"] == "failed"] == ["07.nii.gz"]
    assert len(table_in(out)) == 20
    assert all(voxels_of(read_image(out / row.mask)).any() for row in rows if row.mask)
    assert not list(out.rglob(f"{PARTIAL_PREFIX}*"))


@pytest.mark.parametrize("name", ["=1+1.nii", "+1.nii", "-1.nii", "@SUM(A1).nii", " =1.nii"])
def test_a_name_is_never_a_formula(tmp_path, out, a_model, name):
    (tmp_path / name).write_text("no scan")
    run_batch(tmp_path, out, model=a_model)
    assert table_in(out)[0]["scan"] == f"'{name}"

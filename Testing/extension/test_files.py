"""Files in and out: through the panel, the Sample Data entry and the headless script."""

import csv

import numpy as np
import pydicom
import SimpleITK as sitk
import slicer
from extension.user import CHECKOUT, erase_top_half, nodes, run_without_window, volumes_in_views
from host import dialogs
from library.hospital_files import ODD_NAME, voxels_of, write_classic
from library.masks import dice_in_patient_space

from AtlasReplayLib.imaging.reading import read_image
from AtlasReplayLib.imaging.writing import write_image

HEADLESS = CHECKOUT / "AtlasReplay/Resources/Scripts/headless.py"


def write_scans(folder, scan):
    folder.mkdir()
    write_image(scan, folder / "good.nii.gz")
    (folder / "corrupt.nii.gz").write_bytes((folder / "good.nii.gz").read_bytes()[:5000])
    return folder


def verdicts_in(folder):
    with (folder / "results.csv").open(encoding="utf-8-sig") as file:
        return {row["scan"]: row["verdict"] for row in csv.DictReader(file)}


def test_a_dicom_series_is_loaded_and_its_edited_result_exported(a_user, a_demo, tmp_path):
    write_classic(sitk.Cast(a_demo[0], sitk.sitkUInt16), tmp_path / ODD_NAME)
    a_user.click("loadDicomButton", tmp_path / ODD_NAME)
    a_user.finish()
    edited = erase_top_half(a_user.segment(), a_user.ui.volumeSelector.currentNode())

    a_user.export("NIfTI", tmp_path / "mask")
    a_user.export("DICOM Segmentation", tmp_path / "seg.dcm")

    np.testing.assert_array_equal(voxels_of(read_image(tmp_path / "mask.nii.gz")), edited)
    assert pydicom.dcmread(tmp_path / "seg.dcm").pixel_array.sum() == edited.sum()


def test_an_export_never_replaces_the_scan(a_user, a_demo, tmp_path):
    write_image(a_demo[0], path := tmp_path / "scan.nii.gz")
    before = path.read_bytes()
    a_user.click("loadFileButton", path)
    a_user.finish()
    a_user.segment()

    a_user.export("NIfTI", path)

    assert "Will not overwrite the input" in a_user.ui.statusLabel.text
    assert path.read_bytes() == before


def test_a_file_of_several_volumes_asks_which(a_user, a_demo, tmp_path):
    sitk.WriteImage(sitk.JoinSeries([a_demo[0] * 0, a_demo[0]]), tmp_path / "both.nii")

    a_user.click("loadFileButton", tmp_path / "both.nii", "1")
    a_user.finish()

    np.testing.assert_array_equal(slicer.util.arrayFromVolume(nodes("ScalarVolume")[0]), voxels_of(a_demo[0]))


def test_the_sample_data_entry_makes_the_demo_scan(a_host, a_demo):
    (source,) = a_host.sample_data

    source["customDownloader"](source)

    np.testing.assert_array_equal(slicer.util.arrayFromVolume(nodes("ScalarVolume")[0]), voxels_of(a_demo[0]))


def test_the_panel_runs_a_batch(a_user, a_demo, tmp_path):
    ui = a_user.ui
    a_user.expand("batchSection")
    a_user.click("batchFolderButton", write_scans(tmp_path / "in", a_demo[0]))
    a_user.click("batchOutputButton", tmp_path / "out")

    a_user.click("batchButton")
    a_user.host.wait_until(lambda: ui.batchButton.enabled)

    assert ui.batchStatusLabel.text.startswith("1 ok, 0 to review, 1 failed")
    assert verdicts_in(tmp_path / "out") == {"corrupt.nii.gz": "failed", "good.nii.gz": "ok"}
    assert ui.batchReviewButton.enabled


def test_the_headless_script_exits_with_the_commands_status(a_demo, tmp_path):
    write_scans(tmp_path / "in", a_demo[0])

    def run(*arguments):
        return run_without_window(HEADLESS, *arguments, cwd=tmp_path)

    one = run("segment", "in/good.nii.gz", "-o", "mask.nrrd")
    many = run("batch", "in", "-o", "out")
    wrong = run("segment")

    assert (one.returncode, many.returncode, wrong.returncode) == (0, 1, 2)
    assert "Verdict: ok" in one.stdout
    assert dice_in_patient_space(read_image(tmp_path / "mask.nrrd"), a_demo[1]) > 0.85
    assert verdicts_in(tmp_path / "out") == {"corrupt.nii.gz": "failed", "good.nii.gz": "ok"}
    assert "usage:" in wrong.stderr


def test_the_sample_button_gives_a_scan_to_segment(a_user, a_demo):
    a_user.click("sampleButton")
    a_user.finish()

    (volume,) = volumes_in_views()
    np.testing.assert_array_equal(slicer.util.arrayFromVolume(volume), voxels_of(a_demo[0]))
    assert a_user.segment()


def test_the_export_dialog_starts_in_the_scans_folder(a_user, a_demo, tmp_path):
    a_user.click("loadFileButton", write_scans(tmp_path / "in", a_demo[0]) / "good.nii.gz")
    a_user.finish()
    a_user.segment()

    a_user.export("NIfTI", "")

    assert dialogs.starts[-1] == str(tmp_path / "in")


def test_the_headless_script_gets_the_name_that_qt_takes_for_itself(tmp_path):
    finished = run_without_window(HEADLESS, "finetune", "cohort", "--name", " ours", "-o", "new", cwd=tmp_path)

    assert "' ours' cannot name a prototype" in finished.stderr


def test_a_study_with_two_axial_t2_series_asks_which(a_user, a_demo, tmp_path):
    write_classic(sitk.Cast(a_demo[0], sitk.sitkUInt16), tmp_path / "a")
    write_classic(sitk.Cast(a_demo[0], sitk.sitkUInt16)[:, :, 1:], tmp_path / "b", SeriesNumber=9)

    a_user.click("loadDicomButton", tmp_path, "9")
    a_user.finish()

    assert "2 axial T2 series" in dialogs.shown[-1] and "--" not in dialogs.shown[-1]
    assert len(slicer.util.arrayFromVolume(nodes("ScalarVolume")[0])) == a_demo[0].GetDepth() - 1

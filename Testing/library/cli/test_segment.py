import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from library.hospital_files import ODD_NAME, assert_same_image, small_scan, voxels_of, write_classic, write_enhanced
from library.masks import dice_in_patient_space
from library.processes import run_command, run_python

from AtlasReplayLib import read_scan
from AtlasReplayLib.cli.main import main
from AtlasReplayLib.export.endings import OUTPUT_ENDINGS
from AtlasReplayLib.imaging.reading import read_image
from AtlasReplayLib.imaging.writing import write_image
from AtlasReplayLib.names import SHIPPED_MODEL

needs_limits = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")


@pytest.fixture
def a_scan_file(tmp_path, a_demo):
    write_image(a_demo[0], tmp_path / "scan.nii.gz")
    return tmp_path / "scan.nii.gz"


@pytest.fixture
def segment(capsys):
    """Run the command and return its JSON, or its error line."""

    def run(*arguments):
        status = main(["segment", "--json", *map(str, arguments)])
        printed = capsys.readouterr()
        assert status in (0, 1)
        return json.loads(printed.out) if status == 0 else printed.err

    return run


def test_a_whole_run_in_oddly_named_folders_gives_the_librarys_mask(tmp_path, a_scan_file, a_model):
    folder = tmp_path / ODD_NAME
    folder.mkdir()
    scan, model = a_scan_file.rename(folder / f"{ODD_NAME}.nii.gz"), shutil.copy(SHIPPED_MODEL, folder / ODD_NAME)
    arguments = ("segment", scan, "-o", folder / "new" / "mask.nii.gz", "--model", model, "--psa", "6,5")
    finished, modules = run_command(*arguments, "--device", "cpu", env=os.environ | {"TMPDIR": str(folder)})
    assert finished.returncode == 0, finished.stderr
    result = a_model.segment(read_scan(scan))
    assert_same_image(read_image(folder / "new" / "mask.nii.gz"), result.mask)
    assert f"Verdict: {result.verdict}\n" in finished.stdout
    assert f"Prostate volume {result.volume_ml:.1f} mL" in finished.stdout
    assert f"PSA density {6.5 / result.volume_ml:.3f}" in finished.stdout
    assert "highdicom" not in modules


def test_piped_output_and_errors_keep_letters_that_the_code_page_lacks(tmp_path, a_scan_file):
    piped_on_windows = os.environ | {"PYTHONIOENCODING": "cp1252"}
    finished, _ = run_command("segment", a_scan_file, "-o", tmp_path / ODD_NAME / "m.nii", env=piped_on_windows)
    assert (finished.returncode, finished.stderr) == (0, "")
    assert f"Wrote {tmp_path / ODD_NAME / 'm.nii'}\n" in finished.stdout
    refused, _ = run_command("segment", f"{ODD_NAME}.nii", "-o", tmp_path / "m.nii", env=piped_on_windows)
    assert f"{ODD_NAME}.nii" in refused.stderr


def test_a_dicom_series_is_written_in_every_format(tmp_path, segment, a_demo):
    write_classic(a_demo[0], tmp_path / "series")
    outputs = [tmp_path / ODD_NAME / f"{ODD_NAME}{ending}" for ending in OUTPUT_ENDINGS]
    summary = segment(tmp_path / "series", *(argument for path in outputs for argument in ("-o", path)))
    assert summary["verdict"] == "ok"
    assert set((tmp_path / ODD_NAME).iterdir()) == set(outputs)
    mask = read_image(tmp_path / ODD_NAME / f"{ODD_NAME}.nii.gz")
    assert dice_in_patient_space(mask, a_demo[1]) > 0.9
    assert pydicom.dcmread(tmp_path / ODD_NAME / f"{ODD_NAME}.dcm").pixel_array.sum() == voxels_of(mask).sum()


def test_the_tags_name_the_coil_unless_the_user_does(tmp_path, segment, a_demo):
    write_classic(a_demo[0], tmp_path / "study", ReceiveCoilName="Endorectal")
    tagged = segment(tmp_path / "study", "-o", tmp_path / "mask.nrrd")
    chosen = segment(tmp_path / "study", "-o", tmp_path / "mask.nrrd", "--coil", "Surface")
    assert (tagged["coil"], tagged["selection"]) == ("endorectal", "dicom")
    assert (chosen["coil"], chosen["selection"]) == ("surface", "coil")
    assert b"PHANTOM" not in (tmp_path / "mask.nrrd").read_bytes().upper()


def test_enhanced_and_classic_exports_give_equal_volumes(tmp_path, segment, a_demo):
    write_classic(a_demo[0], tmp_path / "classic")
    write_enhanced(a_demo[0], tmp_path / "enhanced")
    classic, enhanced = (
        segment(tmp_path / name, "--coil", "surface", "-o", tmp_path / f"{name}.dcm")
        for name in ("classic", "enhanced")
    )
    assert classic["volume_ml"] == enhanced["volume_ml"] > 10


def test_a_doubted_scan_is_written_for_review(tmp_path, segment, a_demo):
    write_classic(a_demo[0], tmp_path / "t1", EchoTime=9)
    summary = segment(tmp_path / "t1", "-o", tmp_path / "seg.dcm")
    assert summary["verdict"] == "review" and "T1" in summary["reasons"][0]
    assert "NEEDS REVIEW" in pydicom.dcmread(tmp_path / "seg.dcm").SeriesDescription


def test_zones_reach_several_outputs(tmp_path, segment, a_scan_file, a_model):
    zoned = next(name for name, prototype in a_model.prototypes.items() if prototype.has_zones)
    outputs = [argument for name in ("m.nii", "m.obj", "m.png") for argument in ("-o", tmp_path / name)]
    summary = segment(a_scan_file, "--zones", "--prototype", zoned, *outputs)
    assert summary["peripheral_ml"] + summary["transition_ml"] == pytest.approx(summary["volume_ml"], abs=0.02)
    assert set(np.unique(voxels_of(read_image(tmp_path / "m.nii")))) == {0, 1, 2}
    assert "o Transition_zone" in (tmp_path / "m.obj").read_text()
    assert (tmp_path / "m.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gone.nii", "-o", "out/m.nii"], "No such file"),
        (["two.nii", "-o", "out/m.nii"], "--channel"),
        (["scan.nii", "-o", "out/m.doc"], "End its name in"),
        (["scan.nii", "-o", "out/m.dcm"], "not DICOM"),
        (["scan.nii", "-o", "out/m.nii", "--psa=-1"], "PSA"),
        (["scan.nii", "-o", "scan.nii/m.nii"], "Cannot write"),
        (["scan.nii", "-o", "scan.nii", "--overwrite"], "overwrite the input"),
        (["scan.nii", "-o", "two.nii"], "--overwrite"),
        (["scan.nii", "-o", "m.nii", "--prototype", "nobody"], "nobody"),
        (["scan.nii", "-o", "m.nii", "--model", "two.nii"], "model"),
    ],
)
def test_bad_input_gets_one_line_before_any_heavy_import(tmp_path, arguments, cause):
    write_image(small_scan(), tmp_path / "scan.nii")
    sitk.WriteImage(sitk.JoinSeries([small_scan(seed=1)] * 2), tmp_path / "two.nii")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    finished, modules = run_command("segment", *arguments, cwd=tmp_path)
    assert finished.returncode == 1
    assert cause in finished.stderr and finished.stderr.count("\n") == 1
    assert not modules & {"torch", "pydicom", "scipy", "skimage"}
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("ending", [".nii.gz", ".seg.nrrd", ".mha"])
def test_an_untouched_mask_is_replaced_but_a_corrected_one_only_on_request(tmp_path, segment, a_scan_file, ending):
    path = tmp_path / f"mask{ending}"
    first = segment(a_scan_file, "-o", path)
    assert segment(a_scan_file, "-o", path)["volume_ml"] == first["volume_ml"]
    mask = sitk.ReadImage(str(path))
    mask[0, 0, 0] = 1
    sitk.WriteImage(mask, str(path))  # with its header, as an editor may save it
    assert "edits" in segment(a_scan_file, "-o", path)
    assert read_image(path)[0, 0, 0] == 1
    segment(a_scan_file, "-o", path, "--overwrite")
    assert read_image(path)[0, 0, 0] == 0


@pytest.mark.skipif(sys.platform != "linux", reason="needs POSIX users and modes")
def test_a_read_only_folder_is_named(segment):
    with tempfile.TemporaryDirectory() as folder:
        scan = Path(folder, "scan.nrrd")
        write_image(small_scan(), scan)
        segment(scan, "-o", scan)  # imports what it needs while it still may
        Path(folder).chmod(0o555)
        user = os.geteuid()
        os.seteuid(user or 65534)  # nothing is read-only to root
        try:
            message = segment(scan, "-o", Path(folder, "mask.nii"))
        finally:
            os.seteuid(user)
    assert "Cannot write" in message and "Permission denied" in message


@needs_limits
@pytest.mark.parametrize("name", ["huge.nii.gz", "huge.nrrd", "huge.mha", "dicom"])
def test_an_oversized_scan_is_refused_from_its_header_under_a_memory_cap(tmp_path, name):
    header = nibabel.Nifti1Header()
    header.set_data_shape((4096, 4096, 900))
    with nibabel.openers.Opener(tmp_path / "huge.nii.gz", "wb") as file:
        header.write_to(file)
    (tmp_path / "huge.nrrd").write_text(
        "NRRD0004\ntype: float\ndimension: 3\nsizes: 4096 4096 900\nendian: little\nencoding: gzip\n\n"
    )
    (tmp_path / "huge.mha").write_text(
        "NDims = 3\nDimSize = 4096 4096 900\nElementType = MET_FLOAT\nElementDataFile = LOCAL\n"
    )
    write_classic(small_scan(), tmp_path / "dicom", Rows=16000, Columns=16000)
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    arguments = ("segment", tmp_path / name, "-o", tmp_path / "mask.nii")
    finished, _ = run_command(*arguments, limits={"RLIMIT_AS": 1 << 30}, env=one_thread)
    assert finished.returncode == 1
    assert "over the limit" in finished.stderr and finished.stderr.count("\n") == 1


@needs_limits
def test_a_scan_of_1024_by_1024_by_200_runs_in_bounded_memory(tmp_path, a_demo, a_model):
    scan, size, spacing = a_demo[0], np.array([1024, 1024, 200]), np.array([0.2, 0.2, 0.75])
    centre = scan.TransformContinuousIndexToPhysicalPoint([(length - 1) / 2 for length in scan.GetSize()])
    grid = ((centre - size * spacing / 2).tolist(), spacing.tolist(), scan.GetDirection())
    large = sitk.Resample(scan, size.tolist(), sitk.Transform(), sitk.sitkNearestNeighbor, *grid)
    sitk.WriteImage(large, str(tmp_path / "large.nii"))
    del large
    code = """
import sys
from AtlasReplayLib.cli.main import main
main(sys.argv[1:])
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0], file=sys.stderr)
"""
    finished = run_python(code, "segment", tmp_path / "large.nii", "-o", tmp_path / "mask.nii.gz", "--json", check=True)
    (tmp_path / "large.nii").unlink()
    assert json.loads(finished.stdout)["volume_ml"] == pytest.approx(a_model.segment(scan).volume_ml, rel=0.15)
    assert read_image(tmp_path / "mask.nii.gz").GetSize() == (1024, 1024, 200)
    assert int(finished.stderr.split()[-1]) < 3 * 1024**2  # KiB

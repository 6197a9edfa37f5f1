import gzip
import os
import sys
import tempfile
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from library.hospital_files import (
    ODD_NAME,
    ROTATIONS,
    STORAGE_ORDERS,
    assert_same_image,
    placed,
    quickly,
    small_scan,
    voxels_of,
)
from library.processes import run_python

from AtlasReplayLib import AtlasReplayError, read_scan
from AtlasReplayLib.imaging.formats import SINGLE_FILE_ENDINGS
from AtlasReplayLib.imaging.geometry import Geometry
from AtlasReplayLib.imaging.reading import open_scan, read_image
from AtlasReplayLib.imaging.validation import require_usable_scan
from AtlasReplayLib.imaging.writing import write_image
from AtlasReplayLib.names import DOUBTS_KEY
from AtlasReplayLib.scratch import scratch_folder

any_format = pytest.mark.parametrize("ending", SINGLE_FILE_ENDINGS)


def save_nifti(path, voxels_ijk, shear=0.0, qform_code=1):
    affine = np.diag([0.6, 0.8, 3.0, 1.0])
    affine[0, 2] = 3.0 * shear
    image = nibabel.Nifti1Image(voxels_ijk, affine)
    image.set_qform(affine, qform_code)
    nibabel.save(image, path)
    return path


@any_format
@quickly
@given(direction=ROTATIONS, order=STORAGE_ORDERS, dtype=st.sampled_from(["u2", "i2", "i4", "f4", "f8"]))
def test_any_geometry_and_pixel_type_survives_a_round_trip(ending, direction, order, dtype):
    image = sitk.DICOMOrient(placed(voxels_of(small_scan()).astype(dtype), direction), order)
    with tempfile.TemporaryDirectory() as folder:
        write_image(image, Path(folder, "scan" + ending))
        assert_same_image(read_scan(Path(folder, "scan" + ending)), image)


@any_format
@pytest.mark.parametrize("name", [ODD_NAME, os.fsdecode(b"M\xfcller") if sys.platform == "linux" else "a b"])
def test_paths_may_hold_any_characters_and_any_letter_case(tmp_path, monkeypatch, ending, name):
    for folder in (name, "temp " + ODD_NAME):
        (tmp_path / folder).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / ("temp " + ODD_NAME)))
    path = tmp_path / name / (name + ending.upper())
    write_image(small_scan(), path)
    assert_same_image(read_scan(str(path)), small_scan())
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == [path]


@pytest.mark.parametrize("ending", [".nhdr", ".mhd"])
@pytest.mark.parametrize("compressed", [False, True])
def test_a_detached_header_is_read_and_both_files_count_as_input(tmp_path, ending, compressed):
    sitk.WriteImage(small_scan(), str(tmp_path / f"scan{ending}"), compressed)
    scan = open_scan(tmp_path / f"scan{ending}")
    assert_same_image(scan.image, small_scan())
    assert set(scan.files) == set(tmp_path.iterdir())


@any_format
@pytest.mark.parametrize("kept", [0.01, 0.6, 0.99])
def test_a_truncated_file_is_refused_without_noise(tmp_path, capfd, ending, kept):
    path = tmp_path / f"scan{ending}"
    write_image(small_scan(), path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(AtlasReplayError, match=r"scan.*truncated"):
        read_scan(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("ending", [".nii.gz", ".nrrd", ".mha"])
def test_a_flipped_bit_in_compressed_voxels_is_refused(tmp_path, ending):
    path = tmp_path / f"scan{ending}"
    write_image(small_scan(), path)
    content = bytearray(path.read_bytes())
    content[-2000] ^= 4
    path.write_bytes(content)
    with pytest.raises(AtlasReplayError, match="damaged"):
        read_scan(path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("gone.nii", None, "No such file"),
        ("empty.nrrd", b"", "is empty"),
        ("notes.txt", b"PSA 4.2", "not a scan"),
        *((f"text{ending}", b"Not found\n" * 99, f"not a {ending} image") for ending in SINGLE_FILE_ENDINGS),
    ],
)
def test_what_is_no_image_is_refused_by_name(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(AtlasReplayError, match=f"{name}.*{cause}"):
        read_scan(tmp_path / name)


@pytest.mark.parametrize("ending", [".nii", ".nrrd"])
@pytest.mark.parametrize(
    ("voxels", "cause"),
    [
        (np.eye(9), "2D"),
        (np.eye(9)[None], "2D"),
        (np.full((4, 9, 9), 7.0), "constant"),
        (np.full((4, 9, 9), np.nan), "NaN"),
        (np.arange(64).reshape(4, 4, 4) * 1j, "complex"),
    ],
)
def test_an_image_that_cannot_be_a_scan_is_refused(tmp_path, ending, voxels, cause):
    sitk.WriteImage(sitk.GetImageFromArray(voxels), str(tmp_path / f"scan{ending}"))
    with pytest.raises(AtlasReplayError, match=cause):
        read_scan(tmp_path / f"scan{ending}")


def test_one_differing_voxel_is_found_among_stray_nans():
    voxels = np.zeros((100, 100, 100), np.float32)
    voxels[0, 0, :9] = np.nan
    with pytest.raises(AtlasReplayError, match="blank"):
        require_usable_scan(sitk.GetImageFromArray(voxels))
    voxels[51, 51, 51] = 1
    require_usable_scan(sitk.GetImageFromArray(voxels))


def test_an_empty_mask_can_be_read_as_an_image(tmp_path):
    write_image(small_scan() * 0, tmp_path / "mask.nii.gz")
    assert not voxels_of(read_image(tmp_path / "mask.nii.gz")).any()


@pytest.mark.parametrize("qform_code", [0, 1])
def test_a_tiny_shear_loads_and_a_large_one_is_refused(tmp_path, qform_code):
    voxels = voxels_of(small_scan()).T
    scan = read_scan(save_nifti(tmp_path / "tiny.nii.gz", voxels, 0.001, qform_code))
    np.testing.assert_array_equal(voxels_of(scan).T, voxels)
    np.testing.assert_allclose(scan.TransformIndexToPhysicalPoint((40, 30, 7)), (-24.02, -24, 21), atol=0.03)
    with pytest.raises(AtlasReplayError, match=r"large\.nii\.gz is sheared"):
        read_scan(save_nifti(tmp_path / "large.nii.gz", voxels, 0.2, qform_code))


def test_a_sheared_nrrd_is_refused(tmp_path):
    sitk.WriteImage(small_scan(np.array([[1, 0, 0.2], [0, 1, 0], [0, 0, 0.98]])), tmp_path / "scan.nrrd")
    with pytest.raises(AtlasReplayError, match="sheared"):
        read_scan(tmp_path / "scan.nrrd")


def test_a_big_endian_nifti_is_read(tmp_path):
    voxels = voxels_of(small_scan()).T.astype(">i2")
    header = nibabel.Nifti1Header(endianness=">")
    nibabel.save(nibabel.Nifti1Image(voxels, np.diag([0.6, 0.8, 3, 1]), header), tmp_path / "scan.nii")
    np.testing.assert_allclose(voxels_of(read_scan(tmp_path / "scan.nii")).T, voxels, atol=0.05)


@any_format
@pytest.mark.parametrize("stack", [sitk.JoinSeries, sitk.Compose])
def test_several_volumes_need_a_channel(tmp_path, ending, stack):
    path = tmp_path / f"t2 and adc{ending}"
    sitk.WriteImage(stack([small_scan(seed=0), small_scan(seed=1)]), str(path))
    with pytest.raises(AtlasReplayError, match=r"2 volumes.*channel= from 0; 1"):
        read_scan(path)
    with pytest.raises(AtlasReplayError, match="no channel 2"):
        read_scan(path, channel=2)
    assert_same_image(read_scan(path, channel=1), small_scan(seed=1))


@any_format
def test_a_fourth_axis_of_length_one_just_loads(tmp_path, ending):
    sitk.WriteImage(sitk.JoinSeries([small_scan()]), str(tmp_path / f"scan{ending}"))
    assert_same_image(read_scan(tmp_path / f"scan{ending}"), small_scan())


@pytest.mark.parametrize(
    ("spacing", "slices", "is_doubted"), [((1, 1, 1), 20, True), ((0.5, 0.5, 1), 20, True), ((1, 1, 1), 70, False)]
)
def test_spacing_that_looks_reset_is_doubted(tmp_path, spacing, slices, is_doubted):
    write_image(placed(np.arange(slices * 3600.0).reshape(-1, 60, 60), spacing=spacing), tmp_path / "scan.nii")
    scan = read_scan(tmp_path / "scan.nii")
    assert (scan.HasMetaDataKey(DOUBTS_KEY) and "reset to 1 mm" in scan.GetMetaData(DOUBTS_KEY)) == is_doubted


def test_a_nifti_without_orientation_is_doubted(tmp_path):
    image = nibabel.Nifti1Image(voxels_of(small_scan()).T, None)
    image.header.set_zooms((0.6, 0.8, 3.0))
    nibabel.save(image, tmp_path / "scan.nii")
    assert "no orientation" in read_scan(tmp_path / "scan.nii").GetMetaData(DOUBTS_KEY)


@any_format
def test_no_metadata_or_file_name_is_written(tmp_path, ending):
    image = small_scan()
    for key in ("0010|0010", "ITK_FileNotes", "descrip", "aux_file"):
        image.SetMetaData(key, "Phantom")
    write_image(image, tmp_path / f"Phantom{ending}")
    content = (tmp_path / f"Phantom{ending}").read_bytes()
    assert b"Phantom" not in content + (gzip.decompress(content) if ending == ".nii.gz" else b"")
    assert image.GetMetaData("0010|0010") == "Phantom"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX resource limits")
@any_format
def test_a_disk_that_fills_up_is_named_and_the_old_file_survives(tmp_path, ending):
    write_image(small_scan(), tmp_path / "new.nrrd")
    (tmp_path / f"old{ending}").write_text("old")
    code = """
import resource, sys
from AtlasReplayLib.imaging.reading import read_image
from AtlasReplayLib.imaging.writing import write_image
image = read_image(sys.argv[1])
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
write_image(image, sys.argv[2])
"""
    last_line = run_python(code, tmp_path / "new.nrrd", tmp_path / f"old{ending}").stderr.splitlines()[-1]
    cause = "File too large" if ending.startswith(".nii") else "disk is full"  # ITK's writers keep the cause back
    assert "AtlasReplayError" in last_line and cause in last_line
    assert (tmp_path / f"old{ending}").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


def test_reading_a_nifti_makes_no_copy_and_removes_what_a_killed_run_left(tmp_path, monkeypatch):
    write_image(small_scan(), tmp_path / "scan.nii.gz")
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    run_python(
        "import os; from AtlasReplayLib.scratch import *\nwith scratch_folder() as f: (f / 'a').touch(); os._exit(9)"
    )
    assert len(list(temporary.rglob("a"))) == 1

    with scratch_folder() as in_use:
        monkeypatch.setattr("AtlasReplayLib.imaging.image_files.scratch_folder", None)
        read_scan(tmp_path / "scan.nii.gz")
        assert [path for path in temporary.iterdir() if path.is_dir()] == [in_use]
    assert not list(temporary.iterdir())


@quickly
@given(
    direction=ROTATIONS,
    order=STORAGE_ORDERS,
    form=st.sampled_from(["qform", "sform"]),
    unit=st.sampled_from(["mm", "meter"]),
)
def test_a_nifti_from_nibabel_is_placed_and_scaled_as_itk_does(tmp_path_factory, direction, order, form, unit):
    path, geometry = (
        tmp_path_factory.mktemp("nifti") / "a.nii",
        Geometry.of(sitk.DICOMOrient(small_scan(direction), order)),
    )
    image = nibabel.Nifti1Image(np.random.default_rng(0).normal(size=geometry.size), None, dtype=np.int16)
    affine = np.diag([*[0.001 if unit == "meter" else 1] * 3, 1]) @ geometry.ijk_to_ras
    image.header.set_zooms(np.linalg.norm(affine[:3, :3], axis=0))
    image.header.set_xyzt_units(unit)
    getattr(image, f"set_{form}")(affine, "scanner")
    nibabel.save(image, path)
    assert Geometry.of(read_scan(path)).matches(geometry) and geometry.matches(Geometry.of(sitk.ReadImage(path)))
    np.testing.assert_allclose(voxels_of(read_scan(path)), voxels_of(sitk.ReadImage(path)), atol=1e-5)


def test_a_spacing_that_no_person_has_is_refused(tmp_path):
    write_image(placed(voxels_of(small_scan()), spacing=(40, 50, 30)), tmp_path / "scan.nii")
    with pytest.raises(AtlasReplayError, match="spans 1760 x 1800 x 240 mm"):
        read_scan(tmp_path / "scan.nii")


def test_a_tiny_file_that_declares_many_voxels_is_refused_before_they_are_allocated(tmp_path, monkeypatch):
    monkeypatch.setattr(sitk.ImageFileReader, "Execute", None)
    header = "NRRD0004\ntype: double\ndimension: 3\nsizes: 1024 1024 500\nendian: little\nencoding: gzip\n\n"
    (tmp_path / "scan.nrrd").write_bytes(header.encode() + gzip.compress(bytes(99)))
    with pytest.raises(AtlasReplayError, match="truncated"):
        read_scan(tmp_path / "scan.nrrd")

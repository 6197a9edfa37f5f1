import shutil
import tempfile
import zipfile

import pydicom
import pytest
from library.hospital_files import ODD_NAME, assert_same_image, small_scan, small_zones, write_classic
from library.masks import segmented
from pydicom.fileset import FileSet

from AtlasReplayLib import AtlasReplayError, ChoiceError, open_scan, read_scan, write_segmentation
from AtlasReplayLib.imaging import archives
from AtlasReplayLib.imaging.writing import write_image


@pytest.fixture(autouse=True)
def nothing_is_left_in_the_temporary_folder(tmp_path_factory, monkeypatch):
    temporary = tmp_path_factory.mktemp("temporary")
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    yield
    assert list(temporary.iterdir()) == []


@pytest.fixture
def a_zip(tmp_path):
    write_classic(small_scan(seed=0), tmp_path / "study" / ODD_NAME)
    write_classic(small_scan(seed=1), tmp_path / "study" / "adc", SeriesNumber=7, SeriesDescription="ADC")
    shutil.make_archive(tmp_path / "study", "zip", tmp_path / "study")
    return tmp_path / "study.zip"


def test_a_zipped_study_is_read_like_its_folder_and_can_be_exported(a_zip, tmp_path):
    scan = open_scan(a_zip)
    assert_same_image(scan.image, small_scan(seed=0))
    assert_same_image(read_scan(a_zip, series=7), small_scan(seed=1))
    assert_same_image(read_scan(a_zip / "adc" / "IM0"), small_scan(seed=1))
    for name in ("gland.dcm", "gland.rtstruct.dcm"):
        write_segmentation(segmented(small_zones()), scan, tmp_path / name)
        assert pydicom.dcmread(tmp_path / name).PatientID == "PHANTOM-0815"
    with pytest.raises(ChoiceError, match=r"study\.zip holds no series called 9"):
        read_scan(a_zip, series=9)


def test_zipped_images_are_chosen_by_name(tmp_path):
    with zipfile.ZipFile(tmp_path / "two.ZIP", "w") as archive:
        for seed, name in enumerate(("a.nii.gz", "b.nrrd")):
            write_image(small_scan(seed=seed), tmp_path / name)
            archive.write(tmp_path / name, f"scans/{name}")
        archive.writestr("__MACOSX/scans/._a.nii.gz", "left by macOS")
    with pytest.raises(ChoiceError, match="holds 2 images"):
        read_scan(tmp_path / "two.ZIP")
    assert_same_image(read_scan(tmp_path / "two.ZIP", series="scans/b.nrrd"), small_scan(seed=1))


@pytest.mark.parametrize("name", ["../{}", "{tmp_path}/out/{}", "C:\\scans\\{}", "same name"])
def test_members_of_any_name_stay_in_the_private_folder(tmp_path, name, recwarn):
    with zipfile.ZipFile(tmp_path / "odd.zip", "w") as archive:
        for path in write_classic(small_scan(), tmp_path / "t2"):
            archive.writestr(name.format(path.name, tmp_path=tmp_path), path.read_bytes())
    assert_same_image(read_scan(tmp_path / "odd.zip"), small_scan())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["odd.zip", "t2"]


@pytest.mark.parametrize(("limit", "value"), [("MAX_MEMBERS", 15), ("MAX_UNPACKED_BYTES", 10_000)])
def test_a_zip_over_a_limit_is_refused(a_zip, monkeypatch, limit, value):
    monkeypatch.setattr(archives, limit, value)
    with pytest.raises(AtlasReplayError, match="over the limit"):
        read_scan(a_zip)


def test_a_cut_or_nested_zip_is_named(a_zip, tmp_path):
    with zipfile.ZipFile(tmp_path / "outer.zip", "w") as archive:
        archive.write(a_zip, "inner.zip")
    for path in (tmp_path / "outer.zip", tmp_path / "outer.zip" / "inner.zip"):
        with pytest.raises(AtlasReplayError, match="Unpack the outer one"):
            read_scan(path)
    a_zip.write_bytes(a_zip.read_bytes()[:9999])
    with pytest.raises(AtlasReplayError, match="truncated"):
        read_scan(a_zip)


def test_a_dicomdir_stands_for_its_medium(tmp_path):
    media = FileSet()
    for path in write_classic(small_scan(), tmp_path / "t2", StudyID="1", StudyDate="20240102", StudyTime="1200"):
        media.add(pydicom.dcmread(path))
    media.write(tmp_path / "cd")
    media._stage["t"].cleanup()
    assert_same_image(read_scan(tmp_path / "cd" / "DICOMDIR"), small_scan())

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from hypothesis import given
from library.hospital_files import (
    ODD_NAME,
    ROTATIONS,
    SAGITTAL,
    assert_same_image,
    edit_dicom,
    item,
    quickly,
    small_scan,
    voxels_of,
    write_classic,
    write_enhanced,
)
from library.processes import run_python
from pydicom import uid
from pydicom.encaps import encapsulate

from AtlasReplayLib import AtlasReplayError, read_scan
from AtlasReplayLib.imaging.dicom.protocol import coil_of
from AtlasReplayLib.names import COIL_KEY, DOUBTS_KEY

ADC_TAGS = {"SeriesNumber": 7, "SeriesDescription": "ep2d", "ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "ADC"]}


@pytest.fixture
def a_study(tmp_path):
    """Seed 0 is the axial T2."""
    write_classic(small_scan(seed=0), tmp_path / "b" / ODD_NAME)
    write_classic(small_scan(SAGITTAL, seed=1), tmp_path / "a", SeriesNumber=3, SeriesDescription="t2_tse_sag")
    write_classic(small_scan(seed=2), tmp_path / "c", **ADC_TAGS)
    write_classic(small_scan(seed=3), tmp_path / "d", SeriesNumber=8, SeriesDescription="Ax pelvis", EchoTime=9)
    write_classic(small_scan(seed=4), tmp_path / "e", SeriesNumber=1, SeriesDescription="localizer")
    for name, content in {
        "Thumbs.db": b"\xd0\xcf",
        "notes.txt": b"hello",
        "empty": b"",
        "x.dcm": b"\x08\0\0\0",
    }.items():
        (tmp_path / "b" / ODD_NAME / name).write_bytes(content)
    return tmp_path


@quickly
@given(direction=ROTATIONS)
def test_classic_and_enhanced_exports_give_the_same_volume(direction):
    with tempfile.TemporaryDirectory() as folder:
        write_classic(small_scan(direction), Path(folder, "classic"))
        write_enhanced(small_scan(direction), Path(folder, "enhanced"))
        assert_same_image(read_scan(Path(folder, "classic")), small_scan(direction))
        assert_same_image(read_scan(Path(folder, "enhanced")), small_scan(direction))


def test_the_axial_t2_is_picked_from_a_study(a_study):
    scan = read_scan(a_study)
    assert_same_image(scan, small_scan(seed=0))
    assert scan.GetMetaDataKeys() == ()


def test_one_file_stands_for_its_series_among_others(tmp_path):
    write_classic(small_scan(seed=0), tmp_path)
    for path in write_classic(small_scan(seed=1), tmp_path / "other"):
        moved = path.rename(tmp_path / f"other {path.name}.dcm")
    assert_same_image(read_scan(moved), small_scan(seed=1))


def test_two_axial_t2_series_are_listed_and_can_be_chosen(a_study):
    tags = {"SeriesNumber": 12, "SeriesDescription": "T2 Repeat", "SeriesInstanceUID": "1.2.3"}
    write_classic(small_scan(seed=5), a_study / "f", **tags)
    with pytest.raises(AtlasReplayError, match=r"2 axial T2.*series=.*4 \(t2_tse_tra, axial, 8 images\).*12 \(T2 Rep"):
        read_scan(a_study)
    for wanted in (12, "12", "t2 repeat", "1.2.3"):
        assert_same_image(read_scan(a_study, series=wanted), small_scan(seed=5))
    with pytest.raises(AtlasReplayError, match="no series called 99"):
        read_scan(a_study, series=99)


def test_another_patient_in_the_folder_is_never_passed_over_silently(a_study):
    write_classic(small_scan(), a_study / "f", PatientID="PHANTOM-2", **ADC_TAGS)
    with pytest.raises(AtlasReplayError, match="several studies"):
        read_scan(a_study)


def test_a_folder_without_dicom_is_an_error(tmp_path):
    with pytest.raises(AtlasReplayError, match="no DICOM images"):
        read_scan(tmp_path)


@pytest.mark.parametrize(
    ("tags", "doubt"),
    [
        (ADC_TAGS, "ADC map"),
        ({"Modality": "CT"}, "a CT image"),
        ({"EchoTime": 9}, "T1"),
        ({"EchoTime": None, "SeriesDescription": "Ax T1W"}, "T1"),
        ({"SeriesDescription": "t2_spair_tra"}, "fat-suppressed"),
    ],
)
def test_tags_of_another_contrast_cast_doubt(tmp_path, tags, doubt):
    write_classic(small_scan(), tmp_path, **tags)
    assert doubt in read_scan(tmp_path).GetMetaData(DOUBTS_KEY)


@pytest.mark.parametrize(
    ("name", "elements", "coil"),
    [
        ("EIS_eCoil Torso", None, "endorectal"),
        ("ATD-T", None, "endorectal"),
        ("SENSE_ENDO", None, "endorectal"),
        ("HD BodyLower", None, "surface"),
        ("32Ch Cardiac", None, "surface"),
        ("MULTI COIL", None, None),
        ("", b"BO1,2;SP4-6 ", "surface"),
        ("Body_18", b"C:BO1;ER;SP5", "endorectal"),
        ("Body_18", b"BO1;XY2 ", None),
    ],
)
def test_the_coil_is_told_only_where_the_tags_are_clear(name, elements, coil):
    header = item(Manufacturer="SIEMENS", ReceiveCoilName=name)
    if elements:
        header.add_new(0x0051100F, "OB", elements)
    assert coil_of(header) == coil


def test_an_enhanced_file_names_its_coil(tmp_path):
    write_enhanced(small_scan(), tmp_path / "scan.dcm")
    assert read_scan(tmp_path).GetMetaData(COIL_KEY) == "surface"


def test_a_missing_slice_is_refused(tmp_path):
    write_classic(small_scan(), tmp_path)[3].unlink()
    with pytest.raises(AtlasReplayError, match=r"missing.*3\.00 to 6\.00 mm"):
        read_scan(tmp_path)


def test_a_copied_slice_counts_once_and_a_rival_slice_is_refused(tmp_path):
    path = write_classic(small_scan(), tmp_path)[3]
    shutil.copy(path, tmp_path / "copy")
    assert_same_image(read_scan(tmp_path), small_scan())
    edit_dicom(tmp_path / "copy", SOPInstanceUID="1.2.3")
    assert_same_image(read_scan(tmp_path), small_scan())
    (tmp_path / "copy").write_bytes((tmp_path / "copy").read_bytes()[:-100] + bytes(100))
    with pytest.raises(AtlasReplayError, match="duplicate slices"):
        read_scan(tmp_path)


def test_a_lone_plan_image_in_the_series_is_left_out(tmp_path):
    path = write_classic(small_scan(), tmp_path)[0]
    edit_dicom(path, tmp_path / "A", SOPInstanceUID="1.2.3", ImageOrientationPatient=[0, 1, 0, 0, 0, -1])
    assert_same_image(read_scan(tmp_path), small_scan())


def test_two_echoes_in_one_series_need_a_channel(tmp_path):
    write_classic(small_scan(seed=0), tmp_path / "long", SeriesInstanceUID="1.2.3", EchoTime=110)
    write_classic(small_scan(seed=1), tmp_path / "short", SeriesInstanceUID="1.2.3", EchoTime=20)
    with pytest.raises(AtlasReplayError, match="channel="):
        read_scan(tmp_path)
    assert_same_image(read_scan(tmp_path, channel=1), small_scan(seed=0))


@pytest.mark.parametrize("keyword", ["ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"])
def test_missing_geometry_is_named_rather_than_guessed(tmp_path, keyword):
    write_classic(small_scan(), tmp_path, **{keyword: None})
    with pytest.raises(AtlasReplayError, match=keyword):
        read_scan(tmp_path)


def test_a_multi_frame_file_without_frame_positions_is_refused(tmp_path):
    write_enhanced(small_scan(), tmp_path / "a", PerFrameFunctionalGroupsSequence=None, ImagePositionPatient=[0, 0, 0])
    with pytest.raises(AtlasReplayError, match="ImagePositionPatient"):
        read_scan(tmp_path)


def test_a_tilted_stack_and_a_single_slice_are_refused(tmp_path):
    write_classic(small_scan(np.array([[1, 0, 0], [0, 1, 0.26], [0, 0, 0.97]])), tmp_path / "tilted")
    write_classic(small_scan()[:, :, :1], tmp_path / "single")
    for name, cause in (("tilted", "sheared"), ("single", "2D")):
        with pytest.raises(AtlasReplayError, match=cause):
            read_scan(tmp_path / name)


@pytest.mark.parametrize("kept_bytes", [140, 400, 700, 2000])
def test_a_truncated_slice_is_refused(tmp_path, kept_bytes):
    path = write_classic(small_scan(), tmp_path)[3]
    path.write_bytes(path.read_bytes()[:kept_bytes])
    with pytest.raises(AtlasReplayError, match=r"damaged|lacks"):
        read_scan(tmp_path)


def test_each_slice_is_rescaled_by_its_own_tags(tmp_path):
    edit_dicom(write_classic(small_scan(), tmp_path)[2], RescaleSlope=2.5, RescaleIntercept=-10)
    expected = voxels_of(small_scan()).astype(float)
    expected[2] = expected[2] * 2.5 - 10
    np.testing.assert_array_equal(voxels_of(read_scan(tmp_path)), expected)


def test_white_on_black_storage_is_undone(tmp_path):
    write_classic(999 - small_scan(), tmp_path, PhotometricInterpretation="MONOCHROME1")
    assert_same_image(read_scan(tmp_path), small_scan())


def test_files_without_preamble_or_uids_are_read(tmp_path):
    for path in write_classic(small_scan(), tmp_path, SeriesInstanceUID="", StudyInstanceUID="", SOPInstanceUID=""):
        bare = pydicom.Dataset(pydicom.dcmread(path))
        with pydicom.filebase.DicomBytesIO() as content:
            content.is_implicit_VR = content.is_little_endian = True
            pydicom.filewriter.write_dataset(content, bare)
            path.write_bytes(content.getvalue())
    assert_same_image(read_scan(tmp_path), small_scan())


def compressed_frame(pixels, codec, folder):
    writer = sitk.ImageFileWriter()
    writer.SetImageIO("GDCMImageIO")
    writer.SetFileName(str(folder / "frame.dcm"))
    writer.UseCompressionOn()
    writer.SetCompressor(codec)
    writer.Execute(sitk.GetImageFromArray(pixels))
    written = pydicom.dcmread(folder / "frame.dcm")
    return written.file_meta.TransferSyntaxUID, next(pydicom.encaps.generate_frames(written.PixelData))


@pytest.mark.parametrize("enhanced", [False, True])
@pytest.mark.parametrize(
    ("codec", "syntax"), [("JPEG", uid.JPEGLosslessSV1), ("JPEG2000", uid.JPEG2000Lossless), (None, uid.RLELossless)]
)
def test_compressed_series_are_read_exactly(tmp_path, capfd, enhanced, codec, syntax):
    folder = tmp_path / ODD_NAME
    write_enhanced(small_scan(), folder / "scan") if enhanced else write_classic(small_scan(), folder)
    for path in list(folder.iterdir()):
        dataset = pydicom.dcmread(path)
        if codec:
            frames = [compressed_frame(pixels, codec, tmp_path) for pixels in dataset.pixel_array.reshape(-1, 36, 44)]
            dataset.file_meta.TransferSyntaxUID = frames[0][0]
            dataset.PixelData = encapsulate([content for _, content in frames])
            dataset["PixelData"].VR, dataset["PixelData"].is_undefined_length = "OB", True
        else:
            dataset.compress(syntax)
        assert dataset.file_meta.TransferSyntaxUID == syntax
        dataset.save_as(path)
    assert_same_image(read_scan(folder), small_scan())
    assert capfd.readouterr().err == ""


def test_a_real_study_gives_what_itk_reads_from_its_axial_t2(real_data):
    study = real_data / "dicom" / "ProstateX-0000"
    scan = read_scan(study)
    assert_same_image(scan, sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(study / "4_t2tsetra"))))
    assert {key: scan.GetMetaData(key) for key in scan.GetMetaDataKeys()} == {COIL_KEY: "surface"}


def test_a_real_adc_series_beside_a_seg_is_doubted_and_names_its_coil(real_data):
    scan = read_scan(real_data / "dicom" / "QIN-PROSTATE-001")
    assert "ADC" in scan.GetMetaData(DOUBTS_KEY)
    assert scan.GetMetaData(COIL_KEY) == "endorectal"


def test_odd_values_are_read_in_silence_and_pydicom_still_warns_its_other_users(tmp_path):
    paths = write_classic(small_scan(), tmp_path)
    for path in paths:
        path.write_bytes(path.read_bytes().replace(b"8.498.1", b"8.x98.1"))
    code = "import sys, pydicom, AtlasReplayLib as a; a.read_scan(sys.argv[1]); print('read', file=sys.stderr); "
    finished = run_python(code + "pydicom.dcmread(sys.argv[1]).StudyInstanceUID", paths[0])
    assert finished.stderr.startswith("read\n") and "Invalid value" in finished.stderr

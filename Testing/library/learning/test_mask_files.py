"""Masks as other programs write them."""

import json
import shutil
import subprocess
import zlib
from io import BytesIO

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from hypothesis import given
from library.hospital_files import (
    OBLIQUE,
    ROTATIONS,
    edit_dicom,
    item,
    placed,
    quickly,
    small_scan,
    small_zones,
    voxels_of,
    write_classic,
)
from library.masks import labels_in, like, segmented
from PIL import Image
from pydicom.encaps import encapsulate
from pydicom.uid import UID, JPEG2000Lossless, RLELossless

from AtlasReplayLib import AtlasReplayError, Scan, open_scan, read_segmentation, write_segmentation
from AtlasReplayLib.cli.main import main
from AtlasReplayLib.imaging.writing import write_image
from AtlasReplayLib.learning.cohort.layouts import open_cohort
from AtlasReplayLib.learning.metrics import dice

ZONES = voxels_of(small_zones())
GLAND_ML = np.count_nonzero(ZONES) * np.prod(small_zones().GetSpacing()) / 1000


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def run(*command):
    subprocess.run(list(map(str, command)), check=True, capture_output=True, timeout=60)


@pytest.fixture
def a_series(tmp_path):
    write_classic(small_scan(), tmp_path / "t2")
    return open_scan(tmp_path / "t2")


def exported(scan, path, segmentation=None):
    return write_segmentation(segmentation or segmented(small_zones()), scan, path)[0]


def circle(scan, k, radius_mm, centre=(22, 18)):
    angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    i, j = (np.array(centre) + radius_mm * np.c_[np.cos(angles), np.sin(angles)] / scan.geometry.spacing_mm[:2]).T
    points = scan.geometry.to_patient(np.c_[i, j, np.full(len(i), k)])
    return item(ContourGeometricType="CLOSED_PLANAR", ContourData=[f"{value:.2f}" for value in points.ravel()])


def drawn(scan, path, structures):
    """A structure set with these contours by name, as a planning system has them."""
    numbered = list(enumerate(structures.items(), 1))
    edit_dicom(
        exported(scan, path),
        SoftwareVersions="",
        StructureSetROISequence=[item(ROINumber=number, ROIName=name) for number, (name, _) in numbered],
        ROIContourSequence=[item(ReferencedROINumber=number, ContourSequence=own) for number, (_, own) in numbered],
    )
    return path


@quickly
@given(direction=ROTATIONS)
def test_an_exported_rtstruct_gives_back_every_voxel(tmp_path_factory, direction):
    folder = tmp_path_factory.mktemp("rtstruct")
    write_classic(small_scan(direction), folder / "t2")
    scan = open_scan(folder / "t2")
    speckled = ZONES * (np.random.default_rng(0).random(ZONES.shape) > 0.05)
    path = exported(scan, folder / "a.rtstruct.dcm", segmented(like(scan.image, speckled)))
    np.testing.assert_array_equal(labels_in(read_segmentation(path, scan)), speckled)


@pytest.mark.parametrize("name", ["a.rtstruct.dcm", "a.dcm"])
def test_measure_and_convert_take_dicom_masks(a_series, tmp_path, capsys, name):
    path, scan = str(exported(a_series, tmp_path / name)), ["--scan", str(tmp_path / "t2")]
    for options, error_ml in ((scan, 0.05), ([], 0.1)):
        assert main(["measure", path, "--json", *options]) == 0
        assert json.loads(capsys.readouterr().out)["volume_ml"] == pytest.approx(GLAND_ML, abs=error_ml)
    assert main(["convert", path, *scan, "-o", str(tmp_path / "a.nii")]) == 0
    np.testing.assert_array_equal(voxels_of(sitk.ReadImage(tmp_path / "a.nii")), ZONES)


@needs("plastimatch")
@pytest.mark.parametrize("direction", [np.eye(3), OBLIQUE])
def test_an_rtstruct_by_plastimatch(tmp_path, direction):
    write_classic(small_scan(direction), tmp_path / "t2")
    ring = voxels_of(small_zones(direction)) == 1
    write_image(placed(ring.astype(np.uint8), direction), tmp_path / "structures" / "Prostate.mha")
    run("plastimatch", "convert", "--input-prefix", tmp_path / "structures", "--output-dicom", tmp_path / "rt")
    (path,) = (tmp_path / "rt").glob("rtss*")
    assert dice(labels_in(read_segmentation(path, Scan(small_scan(direction)))) > 0, ring) > 0.99


def test_a_planning_structure_set_gives_the_prostate_and_keeps_the_rest(a_series, tmp_path):
    def cylinder(radius_mm):
        return [circle(a_series, k, radius_mm) for k in range(2, 6)]

    point = item(ContourGeometricType="POINT", ContourData=[0, 0, 0])
    structures = {"BODY": cylinder(60), "PTV_Prostate": cylinder(12), "Prostate+5mm": cylinder(11), "Iso": [point]}
    structures |= {"Prostata": [*cylinder(9), *cylinder(3)], "Blase": cylinder(2), "Rectum": []}
    found = read_segmentation(drawn(a_series, tmp_path / "a.rtstruct.dcm", structures), a_series)
    assert found.volume_ml(found.gland) == pytest.approx(np.pi * (9**2 - 3**2) * 12 / 1000, rel=0.02)
    assert [each.structure.name for each in found.others] == ["BODY", "PTV_Prostate", "Prostate+5mm", "Blase"]


def test_contours_on_every_second_slice_leave_no_gaps(a_series, tmp_path):
    path = drawn(a_series, tmp_path / "a.rtstruct.dcm", {"Prostate": [circle(a_series, k, 9) for k in (1, 3, 5)]})
    found = read_segmentation(path, a_series)
    assert found.volume_ml(found.gland) == pytest.approx(np.pi * 9**2 * 18 / 1000, rel=0.02)


@pytest.mark.parametrize(
    ("names", "refusal"), [(["CTV", "Rectum"], "no prostate, only CTV"), (["Prostate_A", "Prostate_B"], "than once")]
)
def test_an_unclear_gland_is_chosen_by_name(a_series, tmp_path, names, refusal):
    structures = {name: [circle(a_series, k, 9 - n) for k in (2, 3)] for n, name in enumerate(names)}
    path = drawn(a_series, tmp_path / "a.rtstruct.dcm", structures)
    with pytest.raises(AtlasReplayError, match=refusal):
        read_segmentation(path, a_series)
    found = read_segmentation(path, a_series, labels=f"{names[1]}=gland")
    assert found.volume_ml(found.gland) == pytest.approx(np.pi * 8**2 * 6 / 1000, rel=0.03)


def test_a_lesion_drawn_over_the_zones_needs_no_explaining(a_series, tmp_path):
    radii_mm = {"PZ": (9, 6), "TZ": (6,), "Herd 1": (7,)}
    structures = {name: [circle(a_series, k, r) for k in (2, 3) for r in own] for name, own in radii_mm.items()}
    found = read_segmentation(drawn(a_series, tmp_path / "a.rtstruct.dcm", structures), a_series)
    assert [each.structure.name for each in found.segments] == ["Peripheral zone", "Transition zone", "Herd 1"]


@pytest.mark.parametrize("name", ["a.rtstruct.dcm", "a.dcm"])
def test_a_mask_of_another_study_or_cut_short_is_refused(a_series, tmp_path, name):
    path = exported(a_series, tmp_path / name)
    write_classic(small_scan(), tmp_path / "other", FrameOfReferenceUID="1.2.3")
    with pytest.raises(AtlasReplayError, match="another frame of reference"):
        read_segmentation(path, open_scan(tmp_path / "other"))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    with pytest.raises(AtlasReplayError, match="truncated"):
        read_segmentation(path, a_series)


def jpeg_2000(plane):
    Image.fromarray(plane).save(file := BytesIO(), "JPEG2000", no_jp2=True)
    return file.getvalue()


def packed(plane):
    return np.packbits(plane, bitorder="little").tobytes()


def run_lengths(content):
    rows = [content[start : start + 22] for start in range(0, len(content), 22)]
    runs = (bytes([257 - len(row), row[0]]) if len(set(row)) == 1 else bytes([len(row) - 1]) + row for row in rows)
    return np.array([1, 64, *[0] * 14], "<u4").tobytes() + b"".join(runs)


def recoded(path, syntax, encode):
    seg = pydicom.dcmread(path)
    seg.PixelData = encapsulate([encode(plane) for plane in seg.pixel_array])
    seg["PixelData"].is_undefined_length, seg["PixelData"].VR = True, "OB"
    seg.file_meta.TransferSyntaxUID = UID(syntax)
    seg.save_as(path)
    return path


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (JPEG2000Lossless, jpeg_2000),
        (RLELossless, lambda plane: run_lengths(plane.tobytes())),
        (RLELossless, lambda plane: run_lengths(packed(plane))),
    ],
)
def test_a_compressed_one_bit_seg(a_series, tmp_path, syntax, encode):
    path = recoded(exported(a_series, tmp_path / "a.dcm"), syntax, encode)
    np.testing.assert_array_equal(labels_in(read_segmentation(path, a_series)), ZONES)


def test_a_seg_with_deflated_frames(a_series, tmp_path):
    path = recoded(exported(a_series, tmp_path / "a.dcm"), JPEG2000Lossless, lambda p: zlib.compress(packed(p))[2:-4])
    path.write_bytes(
        path.read_bytes().replace(JPEG2000Lossless.encode(), b"1.2.840.10008.1.2.8.1\0")
    )  # pydicom lacks it
    np.testing.assert_array_equal(labels_in(read_segmentation(path, a_series)), ZONES)


def test_a_compression_that_cannot_be_decoded_is_named(a_series, tmp_path):
    path = recoded(exported(a_series, tmp_path / "a.dcm"), "1.2.840.10008.1.2.4.100", packed)
    with pytest.raises(AtlasReplayError, match="transfer syntax is MPEG2"):
        read_segmentation(path, a_series)


@needs("itkimage2segimage")
def test_a_seg_by_dcmqi(a_series, tmp_path):
    code = {"CodeValue": "41216001", "CodingSchemeDesignator": "SCT", "CodeMeaning": "Prostate"}
    common = {"SegmentedPropertyCategoryCodeSequence": code, "SegmentedPropertyTypeCodeSequence": code}
    segments = [
        {"labelID": label, "SegmentLabel": name, "SegmentAlgorithmType": "MANUAL", **common}
        for label, name in ((1, "PZ"), (2, "TZ"))
    ]
    (tmp_path / "a.json").write_text(json.dumps({"SeriesNumber": "9", "segmentAttributes": [segments]}))
    write_image(small_zones(), tmp_path / "a.nrrd")
    files = {"inputImageList": "a.nrrd", "inputDICOMDirectory": "t2", "inputMetadata": "a.json", "outputDICOM": "a.dcm"}
    run("itkimage2segimage", *(part for option, name in files.items() for part in (f"--{option}", tmp_path / name)))
    np.testing.assert_array_equal(labels_in(read_segmentation(tmp_path / "a.dcm", a_series)), ZONES)


@pytest.mark.parametrize("stored_as", [np.int16, np.uint8, np.float32])
def test_labels_that_nibabel_rescaled_are_whole_numbers(tmp_path, stored_as):
    nibabel.save(nibabel.Nifti1Image(ZONES.T.astype(float), np.eye(4)), tmp_path / "a.nii", dtype=stored_as)
    np.testing.assert_array_equal(labels_in(read_segmentation(tmp_path / "a.nii", labels="1=PZ,2=TZ")), ZONES)


def test_a_probability_map_is_refused_as_one(tmp_path):
    write_image(sitk.SmoothingRecursiveGaussian(small_zones() > 0, 1), tmp_path / "a.nii")
    with pytest.raises(AtlasReplayError, match="probability map"):
        read_segmentation(tmp_path / "a.nii")


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({"prostate": [1, 2], "PZ": [1]}, ZONES),
        ({"whole_gland": [1, 2], "peripheral zone": 1, "TZ": [2]}, ZONES),
        ({"prostate": [1, 2]}, ZONES > 0),
        ({"prostate": [1, 2], "tumor": 2}, ZONES > 0),
        ({"prostate": [1], "bladder": [2]}, ZONES == 1),
    ],
)
def test_nnunets_regions(tmp_path, labels, expected):
    write_image(small_scan(), tmp_path / "imagesTr" / "a_0000.nii")
    write_image(small_zones(), tmp_path / "labelsTr" / "a.nii")
    description = {"labels": {"background": 0, **labels}, "regions_class_order": [2, 1]}
    (tmp_path / "dataset.json").write_text(json.dumps(description))
    cohort = open_cohort(tmp_path)
    np.testing.assert_array_equal(labels_in(cohort.load(cohort.entries[0]).truth), expected)

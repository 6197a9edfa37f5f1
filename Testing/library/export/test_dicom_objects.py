"""SEG and RT Structure Sets are decoded here from their tags alone, as a viewer would."""

import shutil
import subprocess

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from library.hospital_files import (
    ODD_NAME,
    quickly,
    small_scan,
    small_zones,
    voxels_of,
    write_classic,
    write_enhanced,
)
from library.masks import segmented
from library.processes import TIMEOUT_S
from skimage.measure import points_in_poly

from AtlasReplayLib import AtlasReplayError
from AtlasReplayLib.export.outputs import write_segmentation
from AtlasReplayLib.export.rtstruct import outlines_of
from AtlasReplayLib.imaging.reading import open_scan, read_image

ANONYMISED = {
    **dict.fromkeys(["PatientID", "StudyID", "AccessionNumber", "SeriesNumber", "SliceThickness", "StudyTime"], ""),
    **dict.fromkeys(["PatientName", "FrameOfReferenceUID", "SeriesDescription", "InstanceNumber", "EchoTime"]),
    "PatientSex": "ANON",
    "LossyImageCompression": "01",
}


def slices_of_source(folder, grid):
    """Map (instance UID, frame number or None) to the slice of `grid` where that image lies."""
    slices = {}
    for image in map(pydicom.dcmread, folder.iterdir()):
        frames = image.get("PerFrameFunctionalGroupsSequence")
        planes = {n: frame.PlanePositionSequence[0] for n, frame in enumerate(frames, 1)} if frames else {None: image}
        for number, plane in planes.items():
            slices[image.SOPInstanceUID, number] = grid.TransformPhysicalPointToIndex(plane.ImagePositionPatient)[2]
    return slices


def referenced_slice(reference, slices):
    return slices[reference.ReferencedSOPInstanceUID, reference.get("ReferencedFrameNumber")]


def labels_of_seg(seg, grid, slices):
    labels = np.zeros_like(voxels_of(grid))
    shared = seg.SharedFunctionalGroupsSequence[0]
    along_row, along_column = np.reshape(shared.PlaneOrientationSequence[0].ImageOrientationPatient, (2, 3))
    steps_mm = np.array([along_column, along_row]) * np.reshape(shared.PixelMeasuresSequence[0].PixelSpacing, (2, 1))
    for groups, pixels in zip(seg.PerFrameFunctionalGroupsSequence, seg.pixel_array, strict=True):
        k = referenced_slice(groups.DerivationImageSequence[0].SourceImageSequence[0], slices)
        label = groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber
        for point in np.argwhere(pixels) @ steps_mm + groups.PlanePositionSequence[0].ImagePositionPatient:
            index = grid.TransformPhysicalPointToIndex(point.tolist())
            assert index[2] == k
            labels[index[::-1]] += label
    return labels


def labels_of_rtstruct(structure_set, grid, slices):
    labels = np.zeros_like(voxels_of(grid))
    for structure in structure_set.ROIContourSequence:
        for contour in structure.ContourSequence:
            points = np.reshape(contour.ContourData, (contour.NumberOfContourPoints, 3)).tolist()
            indices = np.array([grid.TransformPhysicalPointToContinuousIndex(point) for point in points])
            k = referenced_slice(contour.ContourImageSequence[0], slices)
            np.testing.assert_allclose(indices[:, 2], k, atol=0.01)
            labels[k][filled(indices[:, 1::-1], labels[k].shape)] += int(structure.ReferencedROINumber)
    return labels


def filled(polygon, shape):
    # Slightly off the pixel centres, which a keyhole's cut can run through.
    centres = np.argwhere(np.ones(shape)) + np.array([0.0131, 0.0217])
    return points_in_poly(centres, polygon).reshape(shape)


both_objects = pytest.mark.parametrize(
    ("ending", "decode"), [(".dcm", labels_of_seg), (".rtstruct.dcm", labels_of_rtstruct)]
)


@both_objects
@pytest.mark.parametrize("enhanced", [False, True])
@pytest.mark.parametrize("tags", [{}, ANONYMISED], ids=["named", "anonymised"])
def test_zones_come_back_on_the_right_source_images(tmp_path, ending, decode, enhanced, tags):
    source = tmp_path / "source"
    write_enhanced(small_scan(), source / "scan", **tags) if enhanced else write_classic(small_scan(), source, **tags)
    write_segmentation(segmented(small_zones()), open_scan(source), tmp_path / f"{ODD_NAME}{ending}")
    saved = pydicom.dcmread(tmp_path / f"{ODD_NAME}{ending}")
    labels = decode(saved, small_zones(), slices_of_source(source, small_zones()))
    zones = voxels_of(small_zones())
    np.testing.assert_array_equal(labels, zones + 3 * (zones > 0))  # the whole gland is number 3
    assert saved.StudyInstanceUID == pydicom.dcmread(next(source.iterdir())).StudyInstanceUID
    assert (saved.PatientName, saved.PatientID) == (("", "") if tags else ("Prüfling^Phantom", "PHANTOM-0815"))


def test_a_seg_names_its_zones_its_sources_and_its_doubts(tmp_path):
    paths = write_classic(small_scan(), tmp_path / "source", LossyImageCompression="01")
    write_segmentation(segmented(small_zones(), needs_review=True), open_scan(paths[0]), tmp_path / "seg.dcm")
    seg = pydicom.dcmread(tmp_path / "seg.dcm")
    codes = {part.SegmentNumber: part.SegmentedPropertyTypeCodeSequence[0].CodeValue for part in seg.SegmentSequence}
    assert codes == {1: "279706003", 2: "399384005", 3: "41216001"}
    assert "NEEDS REVIEW" in seg.SeriesDescription
    assert seg.LossyImageCompression == "01"
    referenced = {element.value for element in seg.iterall() if element.keyword == "ReferencedSOPInstanceUID"}
    assert referenced == {pydicom.dcmread(path).SOPInstanceUID for path in paths}


@pytest.mark.parametrize("keyword", ["StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"])
def test_a_missing_uid_is_named_and_another_format_offered(tmp_path, keyword):
    write_classic(small_scan(), tmp_path, **{keyword: ""})
    with pytest.raises(AtlasReplayError, match=rf"no {keyword}.*\.seg\.nrrd"):
        write_segmentation(segmented(small_zones()), open_scan(tmp_path), tmp_path / "seg.dcm")


@pytest.mark.parametrize("order", ["RPS", "LAS", "LPI"])
def test_a_mask_on_another_grid_is_refused(tmp_path, order):
    write_classic(small_scan(), tmp_path)
    with pytest.raises(AtlasReplayError, match="not on the grid"):
        write_segmentation(segmented(sitk.DICOMOrient(small_zones(), order)), open_scan(tmp_path), tmp_path / "seg.dcm")


@quickly
@given(seed=st.integers(0, 9999))
def test_outlines_enclose_exactly_the_pixels_whatever_the_holes(seed):
    plane = np.random.default_rng(seed).random((15, 17)) < 0.75
    np.testing.assert_array_equal(sum(filled(outline, plane.shape) for outline in outlines_of(plane)), plane)


@pytest.fixture(scope="module")
def a_real_case(real_data):
    folder = real_data / "dicom" / "ProstateX-0000" / "4_t2tsetra"
    scan = open_scan(folder)
    gland = sitk.Cast(read_image(real_data / "dicom" / "ProstateX-0000_gland.nii.gz") != 0, sitk.sitkUInt8)
    return folder, scan, sitk.Resample(gland, scan.image, interpolator=sitk.sitkNearestNeighbor)


@both_objects
def test_a_real_oblique_series_gives_back_the_same_voxels(tmp_path, a_real_case, ending, decode):
    folder, scan, mask = a_real_case
    write_segmentation(segmented(mask), scan, tmp_path / f"gland{ending}")
    labels = decode(pydicom.dcmread(tmp_path / f"gland{ending}"), mask, slices_of_source(folder, mask))
    np.testing.assert_array_equal(labels, voxels_of(mask))


@pytest.mark.skipif(not shutil.which("segimage2itkimage"), reason="needs dcmqi")
def test_dcmqi_reads_the_seg_of_an_oblique_series(tmp_path):
    write_classic(small_scan(), tmp_path / "source")
    gland = small_zones() != 0
    write_segmentation(segmented(gland), open_scan(tmp_path / "source"), tmp_path / "seg.dcm")
    command = ["segimage2itkimage", "--inputDICOM", tmp_path / "seg.dcm", "--outputDirectory", tmp_path]
    subprocess.run(command, check=True, capture_output=True, timeout=TIMEOUT_S)
    read_back = sitk.Resample(sitk.ReadImage(str(tmp_path / "1.nrrd")), gland, interpolator=sitk.sitkNearestNeighbor)
    np.testing.assert_array_equal(voxels_of(read_back), voxels_of(gland))

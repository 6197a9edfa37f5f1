"""NIfTI's variants, and headers that contradict themselves, against nibabel, ITK and Slicer."""

import gzip

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from library.hospital_files import assert_same_image, small_scan, small_zones, voxels_of
from library.masks import like, segmented

from AtlasReplayLib import AtlasReplayError, measure, open_scan, read_scan, read_segmentation, write_segmentation
from AtlasReplayLib.imaging.geometry import Geometry

VOXELS, AFFINE = voxels_of(small_scan()).T.astype(np.int16), Geometry.of(small_scan()).ijk_to_ras
SHIFTED = nibabel.affines.from_matvec(np.eye(3), (12, -8, 6)) @ AFFINE
TURNED = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.1, 0.05), (3, 0, 0)) @ AFFINE


def save_with_forms(path, sform, qform_code=1, sform_code=2, qform=AFFINE):
    image = nibabel.Nifti1Image(VOXELS, None)
    image.header.set_qform(qform, qform_code)
    image.header.set_sform(sform, sform_code)
    nibabel.save(image, path)
    return path


def affine_in_slicer(path):
    slicer = pytest.importorskip("slicer")
    volume, storage = slicer.vtkMRMLScalarVolumeNode(), slicer.vtkMRMLVolumeArchetypeStorageNode()
    storage.SetFileName(str(path))
    assert storage.ReadData(volume)
    matrix = pytest.importorskip("vtk").vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    return np.reshape(matrix.GetData(), (4, 4))


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (nibabel.Nifti2Image, "a.nii.gz"),
        (nibabel.Nifti2Image, "a.nii"),
        (nibabel.Nifti1Pair, "a.hdr"),
        (nibabel.Nifti2Pair, "a.img"),
        (nibabel.Nifti1Pair, "a.img.gz"),
    ],
)
def test_every_variant_is_read(tmp_path, kind, name):
    nibabel.save(kind(VOXELS, AFFINE), tmp_path / name)
    assert_same_image(read_scan(tmp_path / name), small_scan())


def test_compression_is_told_by_content(tmp_path):
    plain = save_with_forms(tmp_path / "a.nii", AFFINE).read_bytes()
    for name, content in (("plain.nii.gz", plain), ("packed.nii", gzip.compress(plain))):
        (tmp_path / name).write_bytes(content)
        assert_same_image(read_scan(tmp_path / name), small_scan())


def test_an_analyze_pair_is_read_and_doubted_for_its_lack_of_orientation(tmp_path):
    nibabel.save(nibabel.AnalyzeImage(VOXELS, np.diag([0.6, 0.8, 3, 1])), tmp_path / "a.hdr")
    scan = open_scan(tmp_path / "a.img")
    np.testing.assert_array_equal(voxels_of(scan.image).T, VOXELS)
    assert scan.image.GetSpacing() == pytest.approx((0.6, 0.8, 3)) and "no orientation" in scan.doubts[0]
    (tmp_path / "a.img").unlink()
    with pytest.raises(AtlasReplayError, match="only a header"):
        read_scan(tmp_path / "a.hdr")


@pytest.mark.parametrize("codes", [(1, 1), (1, 2), (0, 2), (2, 4), (1, 0)])
@pytest.mark.parametrize("sform", [SHIFTED, TURNED, AFFINE @ np.diag([1.4, 1.4, 1, 1])], ids=["shift", "turn", "size"])
@pytest.mark.slicer
def test_a_mask_overlays_its_scan_in_every_program_whatever_the_two_forms_say(tmp_path, sform, codes):
    path = save_with_forms(tmp_path / "scan.nii.gz", sform, *codes)
    scan = open_scan(path)
    found = segmented(like(scan.image, voxels_of(small_zones())))
    np.testing.assert_allclose(scan.geometry.ijk_to_ras, nibabel.load(path).affine, atol=1e-3)
    for name in ("mask.nii.gz", "mask.nrrd"):
        write_segmentation(found, scan, tmp_path / name)
        in_itk = sitk.ReadImage(tmp_path / name)
        assert_same_image(in_itk, like(sitk.ReadImage(path), voxels_of(small_zones())))
        np.testing.assert_allclose(affine_in_slicer(tmp_path / name), affine_in_slicer(path), atol=1e-3)
        assert measure(read_segmentation(tmp_path / name, scan)) == measure(found)
    np.testing.assert_allclose(nibabel.load(tmp_path / "mask.nii.gz").affine, nibabel.load(path).affine, atol=1e-3)


@pytest.mark.parametrize(
    ("sform", "doubt"),
    [
        (SHIFTED, ""),
        (AFFINE @ np.diag([1.4, 1.4, 1, 1]), "two voxel sizes"),
        (np.diag([1, -1, 1, 1]) @ AFFINE, "front"),
    ],
)
def test_forms_that_change_the_figures_or_the_sides_ask_for_review(tmp_path, sform, doubt):
    doubts = open_scan(save_with_forms(tmp_path / "scan.nii", sform)).doubts
    assert [doubt in each for each in doubts] == [True] * bool(doubt)


@pytest.mark.parametrize("fill", [-32768, -1024, -3.4e38, 32767])
def test_a_resamplers_fill_around_the_scan_changes_nothing(a_model, a_demo, fill):
    scan = sitk.Cast(a_demo[0], sitk.sitkFloat32)
    result = a_model.segment(sitk.ConstantPad(scan, (30, 20, 2), (10, 20, 1), fill))
    assert result.verdict == "ok"
    assert result.volume_ml == pytest.approx(measure(a_demo[1]).volume_ml, rel=0.08)

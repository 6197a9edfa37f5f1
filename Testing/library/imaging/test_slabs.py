"""A scan that is read in several slabs, as the largest are, is the same as one that is read at once."""

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from library.hospital_files import OBLIQUE, quickly, small_scan, voxels_of, write_classic

from AtlasReplayLib.imaging import slabs, upright
from AtlasReplayLib.imaging.geometry import Geometry
from AtlasReplayLib.imaging.reading import read_image
from AtlasReplayLib.imaging.writing import write_image


@quickly
@given(st.lists(st.tuples(st.integers(1, 3), st.sampled_from(["u1", "i2", "u2", "f4"])), min_size=1, max_size=4))
def test_slabs_of_any_depths_and_types_stack_as_numpy_stacks_them(parts):
    random = np.random.default_rng(0)
    arrays = [random.integers(-40_000, 40_000, (depth, 3, 4)).astype(dtype) for depth, dtype in parts]
    expected = np.concatenate(arrays)
    np.testing.assert_array_equal(voxels_of(slabs.stacked(arrays, len(expected))), expected)


@pytest.mark.parametrize("name", ["scan.nii.gz", "series"])
def test_files_are_read_whole(tmp_path, monkeypatch, name):
    scan = small_scan(OBLIQUE)
    write_classic(scan, tmp_path / name) if name == "series" else sitk.WriteImage(scan, tmp_path / name)
    monkeypatch.setattr(slabs, "_SLAB_VOXELS", 3 * scan.GetWidth() * scan.GetHeight())
    image = read_image(tmp_path / name)
    np.testing.assert_array_equal(voxels_of(image), voxels_of(scan))
    assert Geometry.of(image).matches(Geometry.of(scan))


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8"])
def test_a_nifti_file_is_the_one_that_itk_would_write(tmp_path, dtype):
    scan = small_scan(OBLIQUE)
    image = Geometry.of(scan).image(voxels_of(scan).astype(dtype))
    write_image(image, tmp_path / "ours.nii.gz")
    sitk.WriteImage(image, tmp_path / "itk.nii")
    assert nibabel.load(tmp_path / "ours.nii.gz").to_bytes() == nibabel.load(tmp_path / "itk.nii").to_bytes()


def test_the_working_copy_is_bounded_and_keeps_its_place(monkeypatch):
    scan = small_scan(OBLIQUE)
    usual = upright.upright(scan)
    monkeypatch.setattr(upright, "_MOST_WORKING_VOXELS", usual.voxels.size - 1)
    bounded = upright.upright(scan)
    assert usual.voxels.size / 5 < bounded.voxels.size < usual.voxels.size
    np.testing.assert_allclose(bounded.frame.centre_lps_mm, usual.frame.centre_lps_mm, atol=1)

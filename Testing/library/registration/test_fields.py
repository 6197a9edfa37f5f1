import numpy as np
import pytest
import SimpleITK as sitk
import torch
from hypothesis import given
from hypothesis import strategies as st
from library.hospital_files import ROTATIONS, quickly
from scipy import ndimage

from AtlasReplayLib.imaging.upright import ScanAxes
from AtlasReplayLib.registration.fields import integrated, smallest_jacobians, warped
from AtlasReplayLib.registration.losses import ncc
from AtlasReplayLib.registration.refinement import fold_free
from AtlasReplayLib.registration.sampling import Box, Volume, blurred, displaced, unit_points
from AtlasReplayLib.registration.unet import UNet
from AtlasReplayLib.segmentation.warping import Warp
from AtlasReplayLib.spec import Grid

SEEDS = st.integers(0, 2**16)


def smallest_jacobian(field):
    return float(smallest_jacobians(field).min())


def smooth_field(seed, voxels, shape=(12, 20, 24)):
    field = blurred(torch.randn(1, 3, *shape, generator=torch.Generator().manual_seed(seed)), (2.0, 2.0, 2.0))
    return field * (voxels / field.abs().max())


def test_the_jacobian_of_a_linear_field_is_its_determinant():
    matrix = torch.tensor([[0.2, 0.1, 0.0], [0.3, -0.4, 0.2], [-0.1, 0.0, 0.5]])
    index = torch.stack(torch.meshgrid(*[torch.arange(5.0)] * 3, indexing="ij"))
    field = torch.einsum("ab,bzyx->azyx", matrix, index)[None]
    assert smallest_jacobian(field) == pytest.approx(float(torch.det(matrix + torch.eye(3))), abs=1e-5)


@quickly
@given(SEEDS)
def test_a_folded_field_is_unfolded(seed):
    field = smooth_field(seed, voxels=25)
    assert smallest_jacobian(field) < 0 < smallest_jacobian(fold_free(field))


def test_one_fold_leaves_the_rest_of_the_field_alone():
    field = smooth_field(0, voxels=1)
    field[0, 2, 6, 5, 5] += 3
    unfolded = fold_free(field)
    assert smallest_jacobian(field) < 0 < smallest_jacobian(unfolded)
    assert torch.equal(unfolded[..., 12:], field[..., 12:])


@quickly
@given(SEEDS)
def test_opposite_velocities_undo_each_other(seed):
    velocity = smooth_field(seed, voxels=1.5)
    there, back = integrated(velocity), integrated(-velocity)
    assert (there + warped(back, there))[..., 3:-3, 3:-3, 3:-3].abs().max() < 0.1


@quickly
@given(SEEDS, ROTATIONS, ROTATIONS, st.floats(0.5, 2))
def test_the_patient_transform_moves_each_point_as_the_field_does(seed, axes, pose, scale):
    field, extent_mm, centre_mm = smooth_field(seed, voxels=2), (60.0, 80.0, 42.0), np.array([5.0, -9.0, 3.0])
    points_mm = unit_points(tuple(field.shape[2:]), field.device) * torch.tensor(extent_mm)
    expected_mm = warped(points_mm.permute(3, 0, 1, 2)[None], field)[0, :, 5, 8, 13].numpy() @ pose * scale
    frame = ScanAxes(np.array([100.0, -40.0, 7.0]), axes)
    transform = Warp(field[0].numpy(), frame, centre_mm, np.array(extent_mm), scale, pose).transform()
    scan_point = frame.to_patient(centre_mm + points_mm[5, 8, 13].numpy())
    np.testing.assert_allclose(sitk.Transform(transform).TransformPoint(scan_point), expected_mm, atol=1e-3)


@quickly
@given(SEEDS, st.floats(0.1, 15))
def test_sampling_in_two_planes_is_scipys_in_three(seed, voxels):
    field, image = smooth_field(seed, voxels), smooth_field(seed + 1, 1)[:, :1]
    places = np.indices(field.shape[2:]) + field[0].numpy()
    expected = ndimage.map_coordinates(image[0, 0].numpy(), places, order=1, mode="nearest")
    np.testing.assert_allclose(displaced(image, field)[0, 0], expected, atol=1e-4)


@quickly
@given(SEEDS, st.tuples(*[st.floats(-60, 60)] * 3), st.floats(5, 90))
def test_a_box_is_sampled_as_its_points_would_be(seed, centre_mm, diameter_mm):
    volume = Volume.centred(smooth_field(seed, 1)[0], (70.1, 55.3, 40.7))
    box, grid = Box(torch.tensor(centre_mm), diameter_mm), Grid((6, 10, 14), (2.0, 1.7, 1.3))
    for own, expected in zip(volume.in_box(box, grid), volume.sample(box.points_mm(grid)), strict=True):
        torch.testing.assert_close(own, expected, atol=1e-4, rtol=0)


@quickly
@given(st.tuples(*[st.integers(3, 12)] * 3))
def test_a_unet_gives_the_same_with_and_without_gradients(shape):
    network, features = UNet((4, 6, 8), 2).eval(), torch.randn(2, 4, *shape)
    expected = network(features).detach()
    with torch.no_grad():
        torch.testing.assert_close(network(features), expected)


def test_blurring_is_gaussian_along_each_axis():
    impulse = torch.zeros(21, 31, 41)
    impulse[10, 15, 20] = 1
    expected = ndimage.gaussian_filter(impulse.numpy(), (1, 1.5, 2.5))
    np.testing.assert_allclose(blurred(impulse, (1.0, 1.5, 2.5)), expected, atol=1e-5)


def test_a_box_has_the_centre_and_diameter_of_a_ball():
    extent_mm = (120.0, 100.0, 80.0)
    points_mm = unit_points((40, 100, 120), torch.device("cpu")) * torch.tensor(extent_mm)
    ball = (points_mm - torch.tensor([11.0, -7.0, 4.0])).norm(dim=-1) < 21
    box = Box.around(Volume.centred(ball[None], extent_mm))
    assert box.centre_mm.tolist() == pytest.approx([11, -7, 4], abs=0.05)
    assert box.diameter_mm == pytest.approx(42, abs=0.2)


def test_ncc_ignores_scale_and_unweighted_voxels():
    image, weights = smooth_field(0, voxels=1)[:, :1], torch.ones(1, 1, 12, 20, 24)
    other = 5 - 3 * image
    other[..., :4], weights[..., :4] = 99, 0
    assert float(ncc(image, other, weights)) == pytest.approx(-1, abs=1e-3)

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from hypothesis import given
from hypothesis import strategies as st
from library.hospital_files import STORAGE_ORDERS, quickly, voxels_of
from library.masks import dice_in_patient_space, like
from library.processes import run_python
from scipy.spatial.transform import Rotation

from AtlasReplayLib import AtlasReplayError, Model, open_scan, read_scan
from AtlasReplayLib.atlas.synthetic import synthetic_scan
from AtlasReplayLib.names import COIL_KEY, DOUBTS_KEY
from AtlasReplayLib.registration import device


@pytest.fixture(scope="module")
def a_result(a_model, a_demo):
    return a_model.segment(a_demo[0])


def test_the_demo_scan_gives_its_gland_on_its_own_grid(a_model, a_demo, a_result):
    scan, truth = a_demo
    assert dice_in_patient_space(a_result.mask, truth) > 0.9
    assert a_result.mask.IsSameImageGeometryAs(scan)
    assert a_result.volume_ml == pytest.approx(voxels_of(a_result.mask).sum() * np.prod(scan.GetSpacing()) / 1000)
    assert (a_result.verdict, a_result.reasons) == ("ok", ())
    assert a_result.scores.keys() == a_model.prototypes.keys()
    assert a_result.prototype == max(a_result.scores, key=a_result.scores.get)


@quickly
@given(STORAGE_ORDERS, st.tuples(*[st.floats(-25, 25)] * 3), st.tuples(*[st.floats(-300, 300)] * 3))
def test_storage_order_and_tilt_do_not_change_the_gland(a_model, a_demo, a_result, order, degrees, origin_mm):
    scan, expected = sitk.Image(a_demo[0]), sitk.Image(a_result.mask)
    for image in (scan, expected):
        image.SetDirection(Rotation.from_euler("xyz", degrees, degrees=True).as_matrix().ravel().tolist())
        image.SetOrigin(origin_mm)
    stored = sitk.DICOMOrient(scan, order)
    result = a_model.segment(stored)
    assert dice_in_patient_space(result.mask, expected) > 0.995
    through_transform = sitk.Resample(a_model.prototypes[result.prototype].mask, stored, result.transform) >= 0.5
    assert dice_in_patient_space(through_transform, result.mask) > 0.999


@pytest.mark.parametrize(
    ("scale", "offset", "dtype"),
    [(1e-6, 0, np.float32), (1e9, 0, np.float64), (0.02, -7, np.float32), (1, 9000, np.uint16), (0.15, 0, np.uint8)],
)
def test_pixel_type_and_intensity_scale_do_not_change_the_gland(a_model, a_demo, a_result, scale, offset, dtype):
    voxels = voxels_of(a_demo[0]).astype(float) * scale + offset
    scan = like(a_demo[0], (voxels.clip(max=255) if dtype is np.uint8 else voxels).astype(dtype))
    assert dice_in_patient_space(a_model.segment(scan).mask, a_result.mask) > 0.99


@pytest.mark.parametrize("height_mm", [310, 400])
def test_a_gland_is_found_across_and_beyond_the_seam_of_a_long_scans_slabs(a_model, a_demo, a_result, height_mm):
    scan = a_demo[0]
    below = round(height_mm / scan.GetSpacing()[2] - scan.GetDepth() / 2)
    result = a_model.segment(sitk.ConstantPad(scan, (0, 0, below), (0, 0, 30)))
    assert dice_in_patient_space(result.mask, a_result.mask) > 0.97


@pytest.mark.parametrize("spacing_mm", [(0.27, 0.27, 3.0), (1.2, 1.2, 3.6), (0.7, 0.7, 0.7)])
def test_another_spacing_gives_the_same_gland(a_model, a_demo, a_result, spacing_mm):
    scan = a_demo[0]
    size = (np.multiply(scan.GetSize(), scan.GetSpacing()) / spacing_mm).astype(int).tolist()
    result = a_model.segment(sitk.Resample(scan, size, outputOrigin=scan.GetOrigin(), outputSpacing=spacing_mm))
    assert dice_in_patient_space(result.mask, a_result.mask) > 0.93
    assert result.volume_ml == pytest.approx(a_result.volume_ml, rel=0.05)


def test_stray_nan_and_hot_voxels_do_not_change_the_gland(a_model, a_demo, a_result):
    voxels = voxels_of(a_demo[0]).astype(np.float32)
    voxels[3, 3, 3], voxels[9, 90, 90], voxels[12, 60, 81] = 1e12, np.nan, np.inf
    assert dice_in_patient_space(a_model.segment(like(a_demo[0], voxels)).mask, a_result.mask) > 0.99


def test_zones_together_are_the_whole_gland(a_model, a_demo, a_result):
    zones = voxels_of(a_model.segment(a_demo[0], zones=True).mask)
    np.testing.assert_array_equal(zones > 0, voxels_of(a_result.mask) > 0)
    peripheral_y, transition_y = (np.nonzero(zones == label)[1].mean() for label in (1, 2))
    assert peripheral_y > transition_y  # it lies behind


def test_an_endorectal_scan_gets_its_gland_and_a_word_on_the_zones(a_model):
    scan, truth = synthetic_scan(a_model.prototypes["HK-endorectal"], seed=0)
    result = a_model.segment(scan, zones=True)
    assert not result.zones and "no zones from endorectal" in result.notes[0]
    assert dice_in_patient_space(result.mask, truth) > 0.9


def test_the_users_choice_beats_the_dicom_tags_which_beat_the_best_match(a_model, a_demo):
    scan = sitk.Image(a_demo[0])
    scan.SetMetaData(COIL_KEY, "endorectal")
    tagged = a_model.segment(scan)
    assert (tagged.coil, tagged.selection) == ("endorectal", "dicom")
    assert a_model.segment(scan, coil="Surface").coil == "surface"
    assert a_model.segment(scan, prototype="ucl-SURFACE").prototype == "UCL-surface"


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"prototype": "nobody"}, "Choose one of: RUNMC-surface"),
        ({"coil": "body"}, "surface, endorectal"),
        ({"coil": "surface", "prototype": "UCL-surface"}, "one of the two"),
    ],
)
def test_a_wrong_choice_is_refused_with_the_right_ones(a_model, a_demo, choice, message):
    with pytest.raises(AtlasReplayError, match=message):
        a_model.segment(a_demo[0], **choice)


def test_a_readers_doubt_forces_review(a_model, a_demo):
    scan = sitk.Image(a_demo[0])
    scan.SetMetaData(DOUBTS_KEY, "The tags say T1.")
    result = a_model.segment(scan)
    assert (result.verdict, result.reasons) == ("review", ("The tags say T1.",))


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine on which CUDA fails")
def test_a_failing_gpu_hands_over_to_the_cpu_and_says_why(a_demo, a_result, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    result = Model.load().segment(a_demo[0])
    assert result.device == "cpu"
    assert "CUDA failed: " in result.notes[0]
    assert dice_in_patient_space(result.mask, a_result.mask) == 1


def test_float32_and_bfloat16_give_the_same_gland(a_model, a_demo, a_result, monkeypatch):
    usual = device.cpu_has_bfloat16()
    if not (usual or torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        pytest.skip("this CPU cannot run bfloat16")
    monkeypatch.setattr(device, "cpu_has_bfloat16", lambda: not usual)
    result = a_model.segment(a_demo[0])
    assert result.scores != a_result.scores
    assert dice_in_patient_space(result.mask, a_result.mask) > 0.99


def test_importing_the_library_and_making_the_demo_scan_load_no_torch():
    code = "import sys; from AtlasReplayLib import demo_scan; demo_scan(); print('torch' in sys.modules)"
    assert run_python(code).stdout.strip() == "False"


def test_a_path_a_scan_and_an_image_give_one_result_with_the_same_doubts(a_model, a_demo, tmp_path):
    size = np.multiply(a_demo[0].GetSize(), a_demo[0].GetSpacing()).astype(int).tolist()
    reset = sitk.Resample(a_demo[0], size, outputOrigin=a_demo[0].GetOrigin())
    reset.SetOrigin((0, 0, 0))
    sitk.WriteImage(reset, path := tmp_path / "t2.nii")
    results = [a_model.segment(scan) for scan in (path, open_scan(path), read_scan(path), sitk.ReadImage(path))]
    assert len({(result.reasons, result.volume_ml) for result in results}) == 1
    assert sum("reset to 1 mm" in reason for reason in results[0].reasons) == 1

"""What the shipped model must show on the test scans and the synthetic one, and on spoilt copies of them."""

from statistics import mean

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from library import spoiling
from library.hospital_files import voxels_of
from library.masks import dice_in_patient_space, like
from scipy import ndimage

from AtlasReplayLib import AtlasReplayError, read_scan
from AtlasReplayLib.learning.cohort.layouts import open_cohort
from AtlasReplayLib.learning.evaluation import evaluate
from AtlasReplayLib.registration import registrar

SITES = ("RUNMC", "UCL", "BIDMC", "HK")
REAL_CASES = [site if site == "HK" else pytest.param(site, marks=pytest.mark.slow) for site in SITES]


@pytest.fixture(scope="module")
def cohorts(real_data):
    return {site: open_cohort(real_data / "cohorts" / site, for_testing=True) for site in SITES}


@pytest.fixture(scope="module")
def scores(a_model, cohorts):
    return evaluate(a_model, list(cohorts.values()))


@pytest.fixture(scope="module", params=["synthetic", *REAL_CASES])
def a_case(request, a_demo):
    """The demo scan or a site's first test scan, and its gland, stored left, posterior, superior."""
    if request.param == "synthetic":
        return a_demo
    cohort = request.getfixturevalue("cohorts")[request.param]
    labelled = cohort.load(cohort.entries[0])
    return sitk.DICOMOrient(labelled.scan.image), sitk.DICOMOrient(labelled.gland)


@pytest.fixture(scope="module")
def a_result(a_model, a_case):
    return a_model.segment(a_case[0])


def verdict_on(model, scan):
    try:
        return model.segment(scan).verdict
    except AtlasReplayError:
        return "refused"


def test_accuracy(scores):
    assert scores["overall"]["count"] == 14
    assert scores["overall"]["dice"] >= 0.91
    assert min(site["dice"] for site in scores["sites"]) >= 0.89
    assert scores["overall"]["lowest_dice"] >= 0.86
    assert scores["overall"]["median_absolute_volume_error_percent"] <= 6
    assert scores["sites"][0]["peripheral_dice"] >= 0.70
    assert scores["sites"][0]["transition_dice"] >= 0.86


def test_the_coil_type_is_recognised_and_the_scans_are_trusted(scores, cohorts):
    right = [case["coil"] == cohorts[site["site"]].coil for site in scores["sites"] for case in site["cases"]]
    assert all(right)
    assert scores["overall"]["ok"] >= 13


def test_the_mask_is_the_prototypes_under_a_transform_that_does_not_fold(a_model, a_case, a_result):
    scan, result = a_case[0], a_result
    warped = sitk.Resample(a_model.prototypes[result.prototype].mask, scan, result.transform) >= 0.5
    assert dice_in_patient_space(warped, result.mask) > 0.999
    indices = np.argwhere(voxels_of(result.mask))[::7, ::-1].tolist()
    points_mm = np.array([scan.TransformIndexToPhysicalPoint(index) for index in indices])
    probes_mm = points_mm[:, None] + np.vstack([np.zeros(3), 0.01 * np.eye(3)])
    moved = np.array([[result.transform.TransformPoint(point) for point in probe] for probe in probes_mm.tolist()])
    assert np.linalg.det(moved[:, 1:] - moved[:, :1]).min() > 0


def test_the_inverse_transform_brings_the_glands_points_back(a_result):
    result = a_result
    points_mm = result.scan.geometry.to_patient(np.argwhere(voxels_of(result.mask))[::11, ::-1])
    back_mm = [result.inverse_transform.TransformPoint(result.transform.TransformPoint(p)) for p in points_mm.tolist()]
    misses_mm = np.linalg.norm(back_mm - points_mm, axis=1)
    assert np.median(misses_mm) < 0.05 and np.percentile(misses_mm, 99) < 0.5


def test_a_flipped_and_permuted_copy_agrees_also_on_its_few_doubtful_slices(a_model, a_case, a_result):
    flipped, doubtful = a_model.segment(sitk.DICOMOrient(a_case[0], "IRA")), a_result.doubtful_slices
    assert dice_in_patient_space(flipped.mask, a_result.mask) >= 0.99
    assert 0 < len(doubtful) <= 0.3 * voxels_of(a_result.mask).any(axis=(1, 2)).sum()
    assert doubtful == tuple(a_case[0].GetDepth() - 1 - index for index in flipped.doubtful_slices[::-1])


def gland_range(gland, axis):
    indices = np.nonzero(gland)[axis]
    return indices.min(), (indices.min() + indices.max()) // 2, indices.max()


SPOILERS = {
    "noise": lambda scan, gland: np.random.default_rng(0).normal(size=scan.shape),
    "blank": lambda scan, gland: scan * 0,
    "inverted": lambda scan, gland: scan.max() - scan,
    "front and back swapped": lambda scan, gland: scan[:, ::-1],
    "upside down": lambda scan, gland: scan[::-1],
    "beside the gland": lambda scan, gland: scan[:, :, : gland_range(gland, 2)[0] - 2],
    "before the gland": lambda scan, gland: scan[:, : gland_range(gland, 1)[0] - 2],
    "base cut off": lambda scan, gland: scan[: gland_range(gland, 0)[1] + 2],
    "apex cut off": lambda scan, gland: scan[gland_range(gland, 0)[1] - 1 :],
    "side cut off": lambda scan, gland: scan[:, :, sum(gland_range(gland, 2)[:2]) // 2 :],
    "gland removed": lambda scan, gland: np.where(gland, np.percentile(scan, 20), scan),
}


@pytest.mark.parametrize("spoiler", SPOILERS)
def test_a_spoilt_scan_is_never_ok(a_model, a_case, spoiler):
    scan, gland = map(voxels_of, a_case)
    assert verdict_on(a_model, like(a_case[0], SPOILERS[spoiler](scan, gland))) != "ok"


@pytest.mark.parametrize(
    ("spoil", "arguments"),
    [
        (spoiling.with_spacing, [(2, 2, 1)]),
        (spoiling.with_spacing, [(1, 1, 0.5)]),
        (spoiling.sorted_by_name, []),
        (spoiling.filled_with_urine, []),
    ],
)
def test_a_wrong_header_a_wrong_order_or_no_gland_is_never_ok(a_model, a_case, spoil, arguments):
    assert verdict_on(a_model, spoil(*a_case, *arguments)[0]) != "ok"


def test_other_real_scans_are_never_ok_on_their_own_grid_or_a_t2s(a_model, real_data):
    t2 = read_scan(real_data / "other-scans" / "usable-0218-t2.nii.gz")
    verdicts = {}
    for path in (real_data / "other-scans").glob("*.nii.gz"):
        scan = read_scan(path)
        copies = [scan, sitk.Resample(scan, t2)] if "0218" in path.name else [scan]
        verdicts[path.name] = {verdict_on(a_model, copy) for copy in copies}
    assert len(verdicts) > 10
    assert [name for name, found in verdicts.items() if "ok" in found] == ["usable-0218-t2.nii.gz"]


def test_interior_points_of_a_pitched_copy_meet_in_the_prototype(a_model, a_case):
    assert np.median(spoiling.misses_after_a_pitch_mm(a_model, *a_case)) < 2


def test_the_networks_field_aligns_the_images(a_model, a_case, monkeypatch):
    scan, _ = spoiling.with_spacing(*a_case, (1.15, 0.87, 1))  # the synthetic scan is too like its prototype
    with_field = a_model.segment(scan)
    monkeypatch.setattr(registrar, "integrated", torch.zeros_like)
    without = a_model.segment(scan)
    assert with_field.scores[with_field.prototype] > without.scores[with_field.prototype] + 0.02


def test_the_coil_type_rests_on_neither_glare_nor_pose(a_model, a_case, a_result):
    copies = (spoiling.glare_flattened(*a_case)[0], spoiling.pitched(*a_case, 12)[0])
    assert {a_model.segment(copy).coil for copy in copies} == {a_result.coil}


def test_zones_are_clean_and_keep_a_dark_lesion(a_model, cohorts):
    shares = []
    for labelled in map(cohorts["RUNMC"].load, cohorts["RUNMC"].entries):
        truth = labelled.truth.geometry.image(labelled.truth.voxels(labelled.truth.anatomy))
        scan, lesion = spoiling.with_lesion(sitk.DICOMOrient(labelled.scan.image), sitk.DICOMOrient(truth), side=1)
        peripheral = voxels_of(a_model.segment(scan, zones=True).mask) == 1
        assert ndimage.label(peripheral)[1] <= 3
        healthy = voxels_of(a_model.segment(sitk.DICOMOrient(labelled.scan.image), zones=True).mask) == 1
        shares.append(peripheral[lesion & healthy].mean())
    assert mean(shares) >= 0.85


def test_other_anatomy_is_never_ok(a_model):
    """An ellipsoid of brain-like folds in a bright shell, the size of a head."""
    z, y, x = np.ogrid[-60:60:3, -110:110, -110:110]
    radius = np.sqrt((x / 70) ** 2 + (y / 90) ** 2 + (z / 65) ** 2)
    folds = 300 + 120 * np.sin(x / 4 + 3 * np.sin(y / 9)) * np.cos(y / 5 + z / 7)
    head = sitk.GetImageFromArray(np.select([radius < 0.25, radius < 0.9, radius < 1], [900, folds, 700], 5))
    head.SetSpacing((1, 1, 3))
    assert verdict_on(a_model, head) != "ok"


@pytest.mark.parametrize("series", ["ProstateX-0000/7_ADC", "QIN-PROSTATE-001/ADC"])
def test_an_adc_map_is_never_ok_even_without_its_tags_and_on_a_fine_grid(a_model, real_data, series):
    adc = read_scan(real_data / "dicom" / series)
    spacing_mm = (0.6, 0.6, 3.0)
    size = (np.multiply(adc.GetSize(), adc.GetSpacing()) / spacing_mm).astype(int).tolist()
    fine = sitk.Resample(adc, size, sitk.Transform(), sitk.sitkLinear, adc.GetOrigin(), spacing_mm, adc.GetDirection())
    assert "ok" not in [verdict_on(a_model, scan) for scan in (adc, like(adc, voxels_of(adc)), fine)]


def test_a_study_from_another_data_set_is_right_and_its_other_planes_are_right_or_doubted(a_model, real_data):
    study = real_data / "dicom" / "ProstateX-0000"
    truth = sitk.ReadImage(str(real_data / "dicom" / "ProstateX-0000_gland.nii.gz"))
    result = a_model.segment(read_scan(study))
    assert result.verdict == "ok"
    assert dice_in_patient_space(result.mask, truth) > 0.87
    for series in ("3_t2tsesag", "5_t2tsecor"):
        other = read_scan(study / series)
        assert verdict_on(a_model, like(other, voxels_of(other))) != "ok"


@pytest.mark.parametrize("filling", ["constant", "edge", "noise"])
def test_a_gland_far_off_centre_in_a_wide_and_long_scan_is_found(a_model, a_case, a_result, filling):
    scan, gland = map(voxels_of, a_case)
    spacing_mm = a_case[0].GetSpacing()
    spare = int(400 / spacing_mm[0]) - scan.shape[2]
    margins = ((2, int(190 / spacing_mm[2])), (spare // 10, spare - spare // 10), (spare - spare // 10, spare // 10))
    wide = np.pad(scan, margins, "edge" if filling == "edge" else "constant")
    if filling == "noise":
        noise = np.random.default_rng(0).rayleigh(0.1 * mean(scan.ravel()[::997].tolist()), wide.shape)
        wide = np.where(np.pad(np.ones(scan.shape, bool), margins), wide, noise.astype(scan.dtype))
    found = a_model.segment(like(a_case[0], wide)).mask
    usual = dice_in_patient_space(a_result.mask, a_case[1])
    assert dice_in_patient_space(found, like(a_case[0], np.pad(gland, margins))) >= usual - 0.02

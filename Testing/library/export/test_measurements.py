import math

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from library.hospital_files import STORAGE_ORDERS, placed, quickly, small_zones, voxels_of
from library.masks import segmented

from AtlasReplayLib import AtlasReplayError
from AtlasReplayLib.segmentation.measurements import measure


def a_box():
    """50 x 40 x 30 mm."""
    voxels = np.zeros((14, 60, 110), np.uint8)
    voxels[2:12, 5:55, 5:105] = 1
    return voxels


@quickly
@given(diameters=st.tuples(*[st.floats(28, 70)] * 3), order=STORAGE_ORDERS)
def test_an_ellipsoid_has_its_own_diameters_in_any_storage_order(diameters, order):
    z, y, x = np.ogrid[-37.5:38:1.5, -37:38:1.0, -37.5:38:0.75]
    inside = (x / diameters[0]) ** 2 + (y / diameters[1]) ** 2 + (z / diameters[2]) ** 2 < 0.25
    found = measure(sitk.DICOMOrient(placed(inside.astype(np.uint8), spacing=(0.75, 1.0, 1.5)), order))
    assert (found.transverse_mm, found.anteroposterior_mm, found.longitudinal_mm) == pytest.approx(diameters, abs=1.51)
    assert found.volume_ml == pytest.approx(math.pi / 6 * math.prod(diameters) / 1000, rel=0.01)
    assert found.ellipsoid_ml == pytest.approx(found.volume_ml, rel=0.08)


def test_the_report_sentence_of_a_known_shape():
    assert measure(placed(a_box(), spacing=(0.5, 0.8, 3.0)), psa=6).sentence() == (
        "Prostate volume 60.0 mL by segmentation; 50 x 40 x 30 mm (transverse x AP x longitudinal), "
        "ellipsoid volume 31.2 mL; PSA 6 ng/mL, PSA density 0.100 ng/mL/mL."
    )


def test_two_diameters_are_taken_in_the_midline():
    voxels = a_box()
    voxels[:, 45:, 40:70] = voxels[10:, :, 40:70] = 0  # the rectum's groove and the bladder neck
    found = measure(placed(voxels, spacing=(0.5, 0.8, 3.0)))
    assert (found.transverse_mm, found.anteroposterior_mm, found.longitudinal_mm) == pytest.approx((50, 32, 24))


def test_zone_volumes_add_up_and_appear_only_with_zones():
    found = measure(segmented(small_zones()))
    assert found.transition_ml == pytest.approx((voxels_of(small_zones()) == 2).sum() * 0.6 * 0.8 * 3 / 1000)
    assert found.peripheral_ml + found.transition_ml == pytest.approx(found.volume_ml)
    assert "transition zone" in found.sentence()
    assert [name for name, _, _ in measure(small_zones()).rows() if "zone" in name or "PSA" in name] == []


def test_a_psa_of_zero_is_reported():
    assert ("PSA density", 0, "ng/mL/mL") in measure(small_zones(), psa=0).rows()


@pytest.mark.parametrize("psa", [-1, math.nan, math.inf])
def test_an_impossible_psa_is_refused(psa):
    with pytest.raises(AtlasReplayError, match="PSA"):
        measure(small_zones(), psa=psa)


def test_an_empty_mask_is_refused():
    with pytest.raises(AtlasReplayError, match="empty"):
        measure(small_zones() * 0)

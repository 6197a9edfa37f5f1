import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from library.hospital_files import quickly
from scipy import stats

from AtlasReplayLib.learning.metrics import (
    auc,
    dice,
    judged,
    paired_interval,
    surface_distances_mm,
    volume_error_percent,
)


def plate(slices):
    mask = np.zeros((12, 9, 9), bool)
    mask[slices, 2:7, 2:7] = True
    return mask


def test_overlap_and_volume_error():
    assert dice(plate(slice(0, 4)), plate(slice(2, 8))) == pytest.approx(0.4)
    assert volume_error_percent(plate(slice(0, 3)), plate(slice(2, 6))) == pytest.approx(-25)


def test_distances_follow_the_spacing():
    assert surface_distances_mm(plate(2), plate(5), (3.0, 0.5, 0.5)) == pytest.approx((9, 9))
    assert surface_distances_mm(plate(slice(2, 8)), plate(slice(2, 8)), (3.0, 0.5, 0.5)) == (0, 0)
    assert np.isnan(surface_distances_mm(plate(slice(0)), plate(2), (1.0, 1.0, 1.0))).all()


@quickly
@given(st.integers(0, 2**16), st.integers(2, 30), st.floats(-2, 2))
def test_the_interval_and_the_auc_are_scipys(seed, count, shift):
    first, second = np.random.default_rng(seed).normal(size=(2, count)).round(1) + np.array([[shift], [0]])
    differences = first - second + np.linspace(0, 1e-3, count)
    test = stats.ttest_1samp(differences, 0)
    assert paired_interval(differences) == pytest.approx(tuple(test.confidence_interval()))
    expected = "not shown" if test.pvalue > 0.05 else "better" if test.statistic > 0 else "worse"
    assert judged(paired_interval(differences)) == expected
    assert auc(first, second) == pytest.approx(stats.mannwhitneyu(first, second).statistic / count**2)


def test_one_case_shows_nothing():
    assert judged(paired_interval([0.3])) == "not shown"

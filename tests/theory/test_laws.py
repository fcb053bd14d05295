"""Against exact values worked out independently, and against draws."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from dimspot import DimspotError
from dimspot.theory import GlrtLaw, SnrLaw, contrasts


def test_known_noise():
    law = SnrLaw()
    assert law.pfa([2, 2.29, 3]) == pytest.approx([0.02275, 0.01101, 0.00135], abs=5e-6)
    assert law.pd_at(4.05, [2, 2.29, 3]) == pytest.approx([0.9798, 0.9608, 0.8531], abs=5e-5)
    assert law.area(2) == pytest.approx(stats.norm.cdf(2 / 2**0.5), abs=1e-5)


def test_a_gaussian_threshold_on_eight_neighbours_misses_its_rate_a_thousandfold():
    assert SnrLaw.of_window(3).pfa(SnrLaw().threshold(1e-6)) == pytest.approx(1.4e-3, abs=5e-5)


def test_glrt_thresholds():
    assert GlrtLaw(10_000).threshold([1e-4, 1e-6]) == pytest.approx([0.0015128, 0.0023903], abs=5e-8)


@pytest.mark.parametrize(("bands", "a"), [(1, 36.78), (3, 43.10), (5, 47.34), (10, 55.13), (31, 75.49)])
def test_the_generalised_snr_needed(bands, a):
    assert GlrtLaw(10_000, bands).needed_snr(0.95, 1e-5) == pytest.approx(a, abs=5e-3)


@pytest.mark.parametrize(("pixels", "pd"), [(25, 0.3775), (36, 0.543), (121, 0.7909)])
def test_glrt_pd_by_pixel_count(pixels, pd):
    assert GlrtLaw(pixels).pd(36, 1e-6) == pytest.approx(pd, abs=5e-4 if pixels == 36 else 5e-5)


@pytest.mark.parametrize(("bands", "area"), [(1, 0.9667), (3, 0.9314), (5, 0.9054)])
def test_glrt_areas(bands, area):
    assert GlrtLaw(10**7, bands).area(9) == pytest.approx(area, abs=1e-4)


def test_estimated_noise_and_fusion_against_draws():
    noise = np.random.default_rng(0).normal(size=(100_000, 3, 9))
    snrs = (noise[..., 0] + 2 - noise[..., 1:].mean(axis=2)) / noise[..., 1:].std(axis=2, ddof=1)
    for law, statistic in ((SnrLaw(8), snrs[:, 0]), (SnrLaw(8, 3, "AND"), snrs.min(axis=1))):
        assert np.mean(statistic > law.threshold(0.01)) == pytest.approx(law.pd(2, 0.01), abs=0.005)
    assert SnrLaw(bands=4).pd(1, 0.01) == pytest.approx(SnrLaw().pd(2, 0.01))


LAWS = st.builds(
    SnrLaw, st.none() | st.integers(8, 10**6), st.integers(1, 5), st.sampled_from(["sum", "and"])
)


@given(
    LAWS | st.builds(GlrtLaw, st.integers(16, 10**6), st.integers(1, 5)),
    st.floats(2, 12),
    st.floats(0.1, 0.999),
)
def test_each_function_undoes_its_inverse(law, digits, pd):
    pfa = 10**-digits
    assert law.pfa(law.threshold(pfa)) == pytest.approx(pfa, rel=1e-6)
    assert law.pd(law.needed_snr(pd, pfa), pfa) == pytest.approx(pd, abs=1e-6)
    assert law.pd([0, 1e9], pfa) == pytest.approx([pfa, 1], rel=1e-6)
    assert (np.diff(law.roc(3)[1]) >= -1e-9).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SnrLaw().threshold(0), "pfa must be"),
        (lambda: SnrLaw().needed_snr(95, 1e-3), "pd must be from 0 to under 1, not 95"),
        (lambda: SnrLaw().pd(np.nan, 1e-3), "snr must be"),
        (lambda: GlrtLaw(5, 5), "pixels must be"),
    ],
)
def test_impossible_questions_are_refused(call, message):
    with pytest.raises(DimspotError, match=message):
        call()


def test_contrasts():
    found = contrasts(110, 100, 4, lowest=5, highest=245)
    assert found == pytest.approx((10 / 210, 0.1, 0.04, 2.5))
    assert found.dim
    assert contrasts(10, 0, 0)[:2] == (1, np.inf)
    assert not contrasts(200, 100, 50).dim

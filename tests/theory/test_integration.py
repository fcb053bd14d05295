import subprocess
import sys

import numpy as np
import pytest

import dimspot
from dimspot.theory import IntegrationLaw
from dimspot.theory.integration import SNR_PER_PEAK

LAW = IntegrationLaw(64 * 64)


def spot(x, y):
    rows, columns = np.indices((64, 64))
    return np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 2)


def test_the_snr_of_a_spot_is_the_root_of_its_energy():
    assert np.linalg.norm(spot(30.3, 20.6)) == pytest.approx(SNR_PER_PEAK, rel=1e-3)


def test_pd_is_that_of_matched_sums_in_noise():
    sums = np.random.default_rng(0).normal(1.9, 1, (20_000, 16)).sum(axis=1) / 4
    assert LAW.pd(1.9, 16) == pytest.approx(np.mean(sums > LAW.threshold(16)), abs=0.01)
    assert 0.2 < LAW.pd(1.9, 16) < 0.95


@pytest.mark.parametrize("snr", [0.8, 1.5, 3])
def test_the_needed_frames_are_the_fewest_that_do(snr):
    frames = LAW.needed_frames(snr, 0.9)
    assert LAW.pd(snr, frames - 1) < 0.9 <= LAW.pd(snr, frames)
    assert LAW.pd(LAW.needed_snr(0.9, frames), frames) == pytest.approx(0.9)


def test_the_frames_stay_within_what_mover_takes():
    assert (LAW.needed_frames(100, 0.9), LAW.needed_frames(0.1, 0.9)) == (3, None)
    with pytest.raises(dimspot.DimspotError, match="frames must be a number from 3 to 256"):
        LAW.needed_snr(0.9, 2)


@pytest.mark.parametrize(("share", "found"), [(0.4, False), (1.5, True)])
def test_mover_finds_a_target_above_the_needed_snr_and_not_far_below(share, found):
    peak = share * LAW.needed_snr(0.9, 32) / SNR_PER_PEAK
    noise = np.random.default_rng(0).normal(size=(32, 64, 64))
    frames = [each + peak * spot(12 + 1.2 * time, 20 + 0.7 * time) for time, each in enumerate(noise)]
    middle = list(dimspot.load("mover", frames=32).detect_sequence(frames))[16]
    assert (np.linalg.norm(middle.centres - (31.2, 31.2), axis=1) < 2).any() == found


def test_the_laws_that_mover_imports_do_not_load_scipys_statistics():
    code = "import sys, dimspot.theory.paths; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "dimspot.theory.paths" in loaded.split()
    assert not {"scipy.stats", "scipy.optimize", "scipy.integrate", "scipy.special"} & set(loaded.split())

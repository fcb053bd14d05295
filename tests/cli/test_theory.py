import shlex

import pytest
from typer.testing import CliRunner

from dimspot import DimspotError, read_image
from dimspot.cli import app
from dimspot.theory import IntegrationLaw

RANGE = "range --temperature 300 --area 2 --emissivity 0.9 --band 8 12 --aperture 0.1 --noise 4e-12"


def theory(command):
    result = CliRunner().invoke(app, ["theory", *shlex.split(command)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.mark.parametrize(
    ("command", "column", "values"),
    [
        ("contrast --target 110 --background 100 --deviation 4", "c2", [0.1]),
        (
            "threshold --detector glrt --pixels 10000 --pfa 1e-4 --pfa 1e-6",
            "threshold",
            [0.0015128, 0.0023903],
        ),
        ("pd --snr 4.05 --threshold 2 --threshold 3", "pd", [0.9798, 0.8531]),
        ("pd --snr 0 --window 3 --threshold 4.7534", "pfa", [1.43e-3]),
        ("snr --detector GLRT --pixels 10000 --bands 1 --bands 3 --pd .95 --pfa 1e-5", "snr", [36.78, 43.10]),
        ("roc --detector glrt --pixels 1000000 --bands 5 --snr 9", "area", [0.9054]),
        (f"{RANGE} --at 40", "snr", [85.05]),
    ],
)
def test_tables(command, column, values):
    header, *rows = (line.split() for line in theory(command).split("\n\n")[0].splitlines())
    assert [float(row[header.index(column)]) for row in rows] == pytest.approx(values, rel=2e-3)


def test_frames_for_an_snr_and_the_snr_for_frames():
    law = IntegrationLaw(256 * 128, max_speed=2, false_alarms=0.1)
    command = "frames --snr 2 --snr 0.1 --frames 32 --pd 0.8 --size 256 128 --max-speed 2 --false-alarms 0.1"
    _, enough, too_dim, given = (line.split() for line in theory(command).splitlines())
    assert int(enough[2]) == law.needed_frames(2, 0.8)
    assert too_dim[2] == ">256"
    assert float(given[0]) == pytest.approx(law.needed_snr(0.8, 32), rel=1e-5)


def test_the_range_at_which_pd_is_lost():
    # An SNR of 4.7534 + 1.2816, and 40 km times the root of 85.05 / 6.035.
    assert "SNR of 6.035, which holds out to 150.1" in theory(RANGE)


@pytest.mark.parametrize("command", ["snr --pd 0.9", "roc --snr 2 --snr 4", RANGE])
def test_plots(command, tmp_path):
    theory(f"{command} --plot {tmp_path / 'plot.png'}")
    assert read_image(tmp_path / "plot.png").std() > 10


def test_glrt_needs_a_size():
    with pytest.raises(DimspotError, match="--pixels or --window"):
        theory("threshold --detector glrt")

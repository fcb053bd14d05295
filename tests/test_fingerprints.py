import pytest

from dimspot.fingerprints import PACKAGE, sources
from dimspot.stages.fingerprint import unused


@pytest.mark.parametrize(
    ("stage", "used", "spared"),
    [
        ("simulate", ["simulate/stars.py", "simulate/settings.py", "io/video.py"], ["datasets/store.py"]),
        ("extract", ["io/labels/coco.py", "io/fits.py", "datasets/settings.py"], ["simulate/stars.py"]),
        (
            "train",
            ["training/fit.py", "training/settings.py", "filters/contrast.py", "datasets/augment.py"],
            ["nets/fcnn.py", "nets/sti.py", "report/curves.py", "runs/tracking.py", "inference/run.py"],
        ),
        ("evaluate", ["metrics/box.py", "network_detectors.py"], ["training/fit.py", "report/page.html"]),
        ("promote", ["runs/tracking.py", "metrics/box.py"], ["training/fit.py"]),
        ("report", ["report/page.html"], ["training/fit.py"]),
    ],
)
def test_a_stage_depends_on_the_code_that_it_uses_and_no_more(stage, used, spared):
    files = set(sources(f"dimspot.stages.{stage}", unused(stage)))
    assert all((PACKAGE / name).is_file() for name in spared)
    assert files >= {PACKAGE / name for name in used}
    assert not files & {PACKAGE / name for name in spared}

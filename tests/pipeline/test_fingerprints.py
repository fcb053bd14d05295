import pytest

from dimspot.pipeline.fingerprints import PACKAGE, sources
from dimspot.pipeline.stages.fingerprint import unused


@pytest.mark.parametrize(
    ("stage", "used", "spared"),
    [
        ("simulate", ["simulate/stars.py", "simulate/settings.py", "io/video.py"], ["datasets/store.py"]),
        ("extract", ["io/labels/coco.py", "io/fits.py", "datasets/settings.py"], ["simulate/stars.py"]),
        (
            "train",
            [
                "training/fit.py",
                "training/settings.py",
                "detectors/filters/contrast.py",
                "datasets/augment.py",
            ],
            [
                "detectors/papers/fcnn.py",
                "detectors/papers/sti.py",
                "pipeline/report/curves.py",
                "runs/tracking.py",
                "inference/run.py",
            ],
        ),
        (
            "evaluate",
            ["evaluation/metrics/box.py", "detectors/networks/detectors.py"],
            ["training/fit.py", "pipeline/report/page.html"],
        ),
        ("promote", ["runs/tracking.py", "evaluation/metrics/box.py"], ["training/fit.py"]),
        ("report", ["pipeline/report/page.html"], ["training/fit.py"]),
    ],
)
def test_a_stage_depends_on_the_code_that_it_uses_and_no_more(stage, used, spared):
    files = set(sources(f"dimspot.pipeline.stages.{stage}", unused(stage)))
    assert all((PACKAGE / name).is_file() for name in spared)
    assert files >= {PACKAGE / name for name in used}
    assert not files & {PACKAGE / name for name in spared}

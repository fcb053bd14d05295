"""Write a hash of the code that each stage and each detector uses, for DVC to watch."""

from pathlib import Path

from dimspot.detectors.catalog import BUILT_IN
from dimspot.detectors.networks.table import NETWORKS
from dimspot.io import layout
from dimspot.io.files import atomic
from dimspot.pipeline.fingerprints import fingerprint
from dimspot.pipeline.params import Params


def run(params: Params) -> None:
    detectors = BUILT_IN | {name: network.path for name, network in NETWORKS.items()}
    with atomic(layout.FINGERPRINTS) as folder:
        (folder / "detectors").mkdir(parents=True)
        for name, path in detectors.items():
            (folder / "detectors" / name).write_text(fingerprint(path.partition(":")[0]))
        for stage in (file.stem for file in Path(__file__).parent.glob("[!_]*.py")):
            (folder / stage).write_text(fingerprint(f"dimspot.pipeline.stages.{stage}", unused(stage)))


def unused(stage: str) -> list[str]:
    """What a stage imports, yet cannot change its outputs: the other stages' params, and logging."""
    return [
        "dimspot.pipeline.params",
        "dimspot.io.progress",
        *([] if stage == "promote" else ["dimspot.runs"]),
    ]

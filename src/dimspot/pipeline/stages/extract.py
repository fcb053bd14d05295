"""Pack the footage and labels of one entry under `datasets:`."""

from dimspot.datasets.extract import extract
from dimspot.io import layout
from dimspot.pipeline.params import Params


def run(params: Params, name: str) -> None:
    extract(params.datasets[name], layout.extracted(name))

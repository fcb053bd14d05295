"""Pack the footage and labels of one entry under `datasets:`."""

from dimspot.datasets.extract import extract
from dimspot.io import layout
from dimspot.pipeline.params import Params
from dimspot.pipeline.reviewed import read_dataset


def run(params: Params, name: str) -> None:
    settings = params.datasets[name]
    extract(settings, layout.extracted(name), read_dataset(settings))

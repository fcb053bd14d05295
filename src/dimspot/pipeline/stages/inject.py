"""Plant targets in a data set's frames, if it has an entry under `inject:`."""

from dimspot.datasets.inject import inject
from dimspot.datasets.store import Dataset
from dimspot.io import layout
from dimspot.pipeline.params import Params


def run(params: Params, name: str) -> None:
    inject(Dataset(layout.extracted(name)), layout.dataset(name), params.inject.get(name), params.seed)

"""Give a split to each group of a data set that has none yet."""

from dimspot.datasets.split import update_splits
from dimspot.datasets.store import Dataset
from dimspot.io import layout
from dimspot.pipeline.params import Params


def run(params: Params, name: str) -> None:
    update_splits(Dataset(layout.dataset(name)), layout.splits(name), params.split, params.seed)

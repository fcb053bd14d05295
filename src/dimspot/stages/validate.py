"""Check a data set and its split, and stop the pipeline at any fault."""

from dimspot import layout
from dimspot.datasets.checks import validate
from dimspot.datasets.split import read_splits
from dimspot.datasets.store import Dataset
from dimspot.files import write_json
from dimspot.params import Params


def run(params: Params, name: str) -> None:
    layout.validated(name).unlink(missing_ok=True)  # An earlier pass must not outlive a failure.
    dataset = Dataset(layout.dataset(name))
    write_json(layout.validated(name), validate(dataset, read_splits(layout.splits(name))))

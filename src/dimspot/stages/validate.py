"""Check a data set and its split, and stop the pipeline at any fault."""

from dimspot import layout
from dimspot.datasets.checks import validate
from dimspot.datasets.split import read_splits
from dimspot.datasets.store import Dataset
from dimspot.datasets.subset import open_subsets
from dimspot.files import write_json
from dimspot.params import Params


def run(params: Params, name: str) -> None:
    layout.validated(name).unlink(missing_ok=True)  # An earlier pass must not outlive a failure.
    dataset = Dataset(layout.dataset(name))
    result = validate(dataset, read_splits(layout.splits(name)))
    # `train` depends on this file, and so on the data that it borrows.
    shares = params.datasets[name].train_with
    borrowed = {other: [share, open_subsets(other)["train"].hash] for other, share in shares.items()}
    write_json(layout.validated(name), result | {"train_with": borrowed})

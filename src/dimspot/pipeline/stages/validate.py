"""Check a data set and its split, and stop the pipeline at any fault."""

from dimspot.datasets.checks import validate
from dimspot.datasets.remarks import remarks
from dimspot.datasets.split import read_splits
from dimspot.datasets.store import Dataset
from dimspot.datasets.subset import open_subsets
from dimspot.io import layout
from dimspot.io.files import write_json
from dimspot.io.progress import console
from dimspot.pipeline.params import Params


def run(params: Params, name: str) -> None:
    layout.validated(name).unlink(missing_ok=True)  # An earlier pass must not outlive a failure.
    shares = params.datasets[name].train_with
    borrowed = {other: open_subsets(other)["train"] for other in shares}
    dataset, splits = Dataset(layout.dataset(name)), read_splits(layout.splits(name))
    result = validate(dataset, splits, [*borrowed.values()])
    for sentence in remarks(result):
        console.print(f"{name}: {sentence}")
    # `train` depends on this file, and so on the frames that it borrows and on their neighbours.
    hashes = {other: [shares[other], train.hash, train.dataset.hash] for other, train in borrowed.items()}
    write_json(layout.validated(name), result | {"train_with": hashes})

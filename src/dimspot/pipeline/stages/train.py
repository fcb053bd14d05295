"""Train a network, or choose a built-in detector's threshold on validation data."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dimspot.datasets.subset import Subset, open_subsets
from dimspot.detectors.catalog import load
from dimspot.evaluation.tables import write_curve
from dimspot.evaluation.threshold import choose_threshold
from dimspot.io import layout
from dimspot.io.files import atomic
from dimspot.io.model_info import ModelInfo
from dimspot.pipeline.params import Params
from dimspot.runs.tracking import Run, start_run
from dimspot.training.settings import ModelSettings, NetworkSettings


def run(params: Params, name: str) -> None:
    settings = params.models[name]
    splits = open_subsets(settings.dataset)
    origin: dict[str, Any] = {
        "params": settings.model_dump(exclude_none=True),
        "seed": params.seed,
        "data_hash": f"{splits['train'].hash}-{splits['val'].hash}",
    }
    if isinstance(settings, NetworkSettings):
        shares = params.datasets[settings.dataset].train_with
        companions = [(open_subsets(other)["train"], share) for other, share in shares.items()]
        origin["data_hash"] += "".join(f"+{share:g}x{subset.hash}" for subset, share in companions)
        _network(name, settings, splits, companions, origin)
    else:
        _built_in(name, settings, splits["val"], origin)


def _built_in(name: str, settings: ModelSettings, val: Subset, origin: dict[str, Any]) -> None:
    with start_run(name, origin, "train") as tracked, _outputs(name, tracked, []) as folder:
        detector = load(settings.detector, **settings.settings)
        if len(val.dataset.classes) == len(detector.classes) == 1:
            detector.classes = val.dataset.classes
        given = settings.settings.keys() & {"min_score", "pfa"}
        threshold = detector.min_score if given else choose_threshold(detector, val)
        keywords = {key: value for key, value in settings.settings.items() if key not in given}
        info = ModelInfo(
            settings.detector, "built-in", list(detector.classes), threshold, keywords, origin=origin
        )
        (folder / "model.json").write_text(info.to_json(), encoding="utf-8")


def _network(
    name: str,
    settings: NetworkSettings,
    splits: Mapping[str, Subset],
    companions: Sequence[tuple[Subset, float]],
    origin: dict[str, Any],
) -> None:
    # Torch and Lightning take ten seconds to import, which a built-in detector is spared.
    from dimspot.training.export import export
    from dimspot.training.fit import fit, make_trainer
    from dimspot.training.network import make_task, save_weights, state_file

    trainer, title = make_trainer(settings), f"train {name}"
    if not trainer.is_global_zero:
        task = make_task(settings, splits, origin["seed"], companions)
        fit(trainer, task, title, state_file(name, task, origin), lambda row: None)
        return
    with start_run(name, origin, "train") as tracked:
        task = make_task(settings, splits, origin["seed"], companions)
        state = state_file(name, task, origin)
        fit(trainer, task, title, state, tracked.log_epoch)
        with _outputs(name, tracked, task.history) as folder:
            export(task, folder / "model.onnx", origin)
            save_weights(task, folder / "weights.pt")
    shutil.rmtree(state.parent)


@contextmanager
def _outputs(name: str, tracked: Run, history: Sequence[Mapping[str, float]]) -> Iterator[Path]:
    with atomic(layout.model(name)) as folder:
        folder.mkdir()
        write_curve(folder / layout.history(name).name, _columns(history))
        yield folder
    tracked.set_model(layout.model_file(name))


def _columns(history: Sequence[Mapping[str, float]]) -> dict[str, list[float]]:
    """With no history, still the columns that `dvc plots` looks for."""
    return {
        key: [row[key] for row in history] for key in (history[0] if history else ("epoch", "train_loss"))
    }

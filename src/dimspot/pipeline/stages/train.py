"""Train a network, or choose the threshold of any other detector on validation data."""

import hashlib
import json
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from dimspot.datasets.subset import Subset, open_subsets
from dimspot.detectors import catalog
from dimspot.detectors.networks.runtime import open_graph
from dimspot.errors import DimspotError
from dimspot.evaluation.tables import write_curve
from dimspot.evaluation.threshold import choose_threshold
from dimspot.io import layout
from dimspot.io.files import atomic, file_hash
from dimspot.io.model_info import UNTRAINED, ModelInfo
from dimspot.pipeline.fingerprints import fingerprint
from dimspot.pipeline.params import Params
from dimspot.runs.tracking import start_run
from dimspot.training.data import TrainingData, unseen
from dimspot.training.settings import ModelSettings, NetworkSettings

USUAL_THRESHOLD = 0.5
"""For a network whose threshold can be neither chosen on validation data nor taken from its start."""


def run(params: Params, name: str) -> None:
    settings = params.models[name].resolved()
    splits = open_subsets(settings.dataset)
    data_hash = f"{splits['train'].hash}-{splits['val'].hash}"
    if not isinstance(settings, NetworkSettings):
        _tune_threshold(name, settings, splits["val"], _origin(settings, params.seed, data_hash))
        return
    shares = params.datasets[settings.dataset].train_with
    companions = [(open_subsets(other)["train"], share) for other, share in shares.items()]
    data_hash += "".join(f"+{share:g}x{subset.hash}" for subset, share in companions)
    data = TrainingData(splits["train"], splits["val"], companions)
    with ExitStack() as files:
        start = files.enter_context(_starting_file(settings.start_from)) if settings.start_from else None
        _train(name, settings, data, start, params.seed, data_hash)


def _starting_file(model: str) -> Any:
    if model.lower() in catalog.BUILT_IN.keys() - catalog.SHIPPED.keys():
        raise DimspotError(f"{model} has no weights, so `start_from` cannot name it. Name a trained network.")
    return catalog.model_file(model)


def _origin(settings: ModelSettings, seed: int, data_hash: str) -> dict[str, Any]:
    return {"params": settings.model_dump(exclude_none=True), "seed": seed, "data_hash": data_hash}


def _tune_threshold(name: str, settings: ModelSettings, val: Subset, origin: dict[str, Any]) -> None:
    """Store a detector as it is, with the threshold that it was given or that validation chooses."""
    with start_run(name, origin, "train") as tracked, atomic(layout.model(name)) as folder:
        detector = catalog.load(settings.detector, **settings.settings)
        fixed = settings.settings.keys() & catalog.threshold_keywords(settings.detector)
        keywords = {key: value for key, value in settings.settings.items() if key not in fixed}
        info = ModelInfo(settings.detector, UNTRAINED, [], 0, keywords)
        source = next(iter(catalog.files_of(settings)), None)
        copied = source is not None and settings.detector not in catalog.SHIPPED
        if source:
            own = open_graph(source, **keywords)[1]
            cost: dict[str, Any] = {"parameters": own.parameters, "flops": own.flops}
            info = own if copied else replace(info, trained_on=own.trained_on, **cost)
        if len(val.dataset.classes) == len(detector.classes) == 1 and not settings.rename:
            detector.classes = val.dataset.classes
        if not fixed and (held_out := unseen(val, info.trained_on)) is not None:
            pairing: dict[str, Any] = {"rename": settings.rename, "ignore_classes": settings.ignore_classes}
            detector.min_score = choose_threshold(detector, held_out, **pairing)
        info = replace(info, classes=list(detector.classes), min_score=detector.min_score, origin=origin)
        _write_history(folder, name, [])
        if source and copied:
            import onnx

            from dimspot.training.export import save_model

            save_model(onnx.load_from_string(source.read_bytes()), info, file := folder / "model.onnx")
        else:
            (file := folder / "model.json").write_text(info.to_json(), encoding="utf-8")
        tracked.set_model(file)


def _train(
    name: str, settings: NetworkSettings, data: TrainingData, start: Path | None, first: int, data_hash: str
) -> None:
    """Train once for each seed. Every rank runs this, and only rank 0 writes."""
    # Torch and Lightning take ten seconds to import, which an untrained detector is spared.
    from dimspot.training.export import export, save_model
    from dimspot.training.fit import fit, make_trainer
    from dimspot.training.weights import read_weights, save_weights, take_weights

    weights, earlier = read_weights(start) if start else (None, None)
    if earlier:
        settings, data = settings.starting_from(earlier), replace(data, known_classes=earlier.classes)
    data = data.held_out(earlier.trained_on if earlier else None)
    code = [fingerprint(module) for module in ("dimspot.training", *catalog.code_of(settings))]
    with ExitStack() as outputs:
        for seed in range(first, first + settings.seeds):
            trainer, origin = make_trainer(settings), _origin(settings, seed, data_hash)
            title = f"train {name}" + f", seed {seed}" * (settings.seeds > 1)
            with ExitStack() as runs:
                tracked = (
                    runs.enter_context(start_run(name, origin, "train")) if trainer.is_global_zero else None
                )
                task = settings.make_task(data, seed)
                if weights is not None:
                    take_weights(task, weights)
                state = _state_file(name, [origin, task.info.to_json(), code, start and file_hash(start)])
                history = fit(trainer, task, title, state, tracked.log_epoch if tracked else lambda row: None)
                if tracked is None:
                    continue
                if seed == first:
                    draft = outputs.enter_context(atomic(layout.model(name)))
                folder = draft if seed == first else draft / layout.SEED_FOLDER.format(seed)
                _write_history(folder, name, history)
                model, info = export(task, origin, earlier.min_score if earlier else USUAL_THRESHOLD)
                save_model(model, info, folder / "model.onnx")
                save_weights(task, info, folder / "weights.pt")
                tracked.set_model(folder / "model.onnx")
        if tracked and start and earlier and start.suffix.lower() == ".onnx":
            shutil.copyfile(start, draft / layout.starting_model(name).name)
    if tracked:
        shutil.rmtree(layout.training_state(name))


def _state_file(name: str, causes: Sequence[Any]) -> Path:
    """Where training keeps its last epoch. Other params, data, priors, weights or code give another file."""
    return (
        layout.training_state(name) / f"{hashlib.sha256(json.dumps(causes).encode()).hexdigest()[:16]}.ckpt"
    )


def _write_history(folder: Path, name: str, history: Sequence[Mapping[str, float]]) -> None:
    """Make the folder. With no history, the file still has the columns that `dvc plots` looks for."""
    folder.mkdir()
    keys = history[0] if history else ("epoch", "train_loss")
    write_curve(folder / layout.history(name).name, {key: [row[key] for row in history] for key in keys})

"""Train a network, or choose the threshold of any other detector on validation data."""

import hashlib
import json
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dimspot.datasets.subset import Subset, open_subsets
from dimspot.detections import DEFAULT_CLASS
from dimspot.detectors import catalog
from dimspot.detectors.networks.runtime import open_graph
from dimspot.errors import DimspotError
from dimspot.evaluation.tables import write_curve
from dimspot.evaluation.threshold import choose_threshold
from dimspot.io import layout
from dimspot.io.files import atomic
from dimspot.io.labels import fold
from dimspot.io.model_info import UNTRAINED, ModelInfo
from dimspot.pipeline.fingerprints import fingerprint
from dimspot.pipeline.params import Params
from dimspot.pipeline.startup import quick_imports
from dimspot.runs.tracking import start_run
from dimspot.training.data import TrainingData, frames_to_choose_on
from dimspot.training.settings import ModelSettings, NetworkSettings

if TYPE_CHECKING:
    from dimspot.training.weights import StartingModel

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
    _train(name, settings, data, params, data_hash)


def _origin(settings: ModelSettings, seed: int, data_hash: str) -> dict[str, Any]:
    entry = settings.model_dump(exclude={"device"}, exclude_none=True)
    return {"params": entry, "seed": seed, "data_hash": data_hash}


def _tune_threshold(name: str, settings: ModelSettings, val: Subset, origin: dict[str, Any]) -> None:
    """Store a detector as it is, with the threshold that it was given or that validation chooses."""
    with start_run(name, origin, "train") as tracked, atomic(layout.model(name)) as folder:
        detector = catalog.load(settings.detector, **settings.settings)
        fixed = settings.settings.keys() & catalog.threshold_keywords(settings.detector)
        keywords = {key: value for key, value in settings.settings.items() if key not in fixed}
        info = _describe(settings, keywords)
        if len(val.dataset.classes) == len(detector.classes) == 1 and not settings.rename:
            detector.classes = val.dataset.classes
        if not fixed and (held_out := frames_to_choose_on(val, info.trained_on)) is not None:
            detector.min_score = choose_threshold(
                detector, held_out, rename=settings.rename, ignore_classes=settings.ignore_classes
            )
        info = replace(info, classes=list(detector.classes), min_score=detector.min_score, origin=origin)
        _write_history(folder, name, [])
        if info.task == UNTRAINED:
            (file := folder / "model.json").write_text(info.to_json(), encoding="utf-8")
        else:
            (file := folder / "model.onnx").write_bytes(info.stored_in(Path(settings.detector).read_bytes()))
        tracked.set_model(file)


def _describe(settings: ModelSettings, keywords: dict[str, Any]) -> ModelInfo:
    """A user's ONNX file is copied, and any other detector is stored by its name and keywords."""
    by_name = ModelInfo(settings.detector, UNTRAINED, [DEFAULT_CLASS], 0, keywords)
    if not (files := catalog.files_of(settings)):
        return by_name
    _, own = open_graph(files[0], **keywords)
    if settings.detector not in catalog.SHIPPED:
        return own
    return replace(by_name, parameters=own.parameters, flops=own.flops, trained_on=own.trained_on)


def _train(name: str, settings: NetworkSettings, data: TrainingData, params: Params, data_hash: str) -> None:
    """Train once for each seed. Every rank runs this, and only rank 0 writes."""
    # Torch and Lightning take seconds to import, which an untrained detector is spared.
    with quick_imports():
        from dimspot.training.export import export
        from dimspot.training.fit import fit, make_trainer
        from dimspot.training.weights import save_weights, take_weights

    start = _starting_model(settings.start_from) if settings.start_from else None
    settings = settings.for_weights(start.weights) if start else settings
    earlier = start.info if start else None
    if earlier:
        renamed = {fold(own): label for own, label in settings.rename.items()}
        known = [renamed.get(fold(own), own) for own in earlier.classes]
        settings, data = settings.starting_from(earlier), replace(data, known_classes=known)
    data = data.held_out(earlier.trained_on if earlier else None)
    if settings.retain and start and start.graph:
        data = data.retaining(catalog.load(str(settings.start_from)))
    first, min_score = params.seed, earlier.min_score if earlier else USUAL_THRESHOLD
    with ExitStack() as outputs:
        for seed in range(first, first + settings.seeds):
            trainer, origin = make_trainer(settings, params.device), _origin(settings, seed, data_hash)
            title = f"train {name}" + f", seed {seed}" * (settings.seeds > 1)
            with start_run(name, origin, "train") if trainer.is_global_zero else nullcontext() as tracked:
                task = settings.make_task(data, seed)
                if start:
                    take_weights(task, start.weights)
                    if settings.retain:
                        task.retain()
                # Promotion compares the model with its start, and an alias such as @champion may move.
                started = start.as_onnx(task) if start and tracked and seed == first else None
                state = _state_file(
                    name, settings, [origin, task.stored_info().to_json(), start and start.digest]
                )
                history = fit(trainer, task, title, state, tracked.log_epoch if tracked else lambda row: None)
                if not tracked:
                    continue
                if seed == first:
                    draft = outputs.enter_context(atomic(layout.model(name)))
                folder = draft if seed == first else draft / layout.SEED_FOLDER.format(seed)
                _write_history(folder, name, history)
                content, info = export(task, origin, min_score)
                if earlier and earlier.track_classifier and settings.retain and data.keeps_names:
                    info = replace(info, track_classifier=earlier.track_classifier)
                    content = info.stored_in(content)
                (folder / "model.onnx").write_bytes(content)
                save_weights(task, info, folder / "weights.pt")
                if started:
                    (folder / layout.starting_model(name).name).write_bytes(started)
                tracked.set_model(folder / "model.onnx")
    if tracked:
        shutil.rmtree(layout.training_state(name))


def _starting_model(model: str) -> "StartingModel":
    from dimspot.training.weights import read_weights

    if model.lower() in catalog.BUILT_IN.keys() - catalog.SHIPPED.keys():
        raise DimspotError(f"{model} has no weights, so `start_from` cannot name it. Name a trained network.")
    with catalog.model_file(model) as path:
        return read_weights(path)


def _state_file(name: str, settings: NetworkSettings, causes: Sequence[Any]) -> Path:
    """Where training keeps its last epoch. Other code, or other `causes`, give another file."""
    code = [fingerprint(module) for module in ("dimspot.training.fit", *catalog.code_of(settings))]
    digest = hashlib.sha256(json.dumps([causes, code]).encode())
    return layout.training_state(name) / f"{digest.hexdigest()[:16]}.ckpt"


def _write_history(folder: Path, name: str, history: Sequence[Mapping[str, float]]) -> None:
    """Make the folder. With no history, the file still has the columns that `dvc plots` looks for."""
    folder.mkdir()
    keys = history[0] if history else ("epoch", "train_loss")
    write_curve(folder / layout.history(name).name, {key: [row[key] for row in history] for key in keys})

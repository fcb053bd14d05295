"""Train and evaluate small models side by side, which DVC would do one after another.

Their outputs go to DVC's run cache, under DVC's own keys, and it takes them from there when it comes to their
stages. This stage therefore only saves time: whatever it leaves undone, DVC runs as usual.
"""

import importlib
from collections import deque
from collections.abc import Generator, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import psutil

from dimspot.detectors.catalog import files_of
from dimspot.io import layout
from dimspot.io.machine import cores
from dimspot.io.progress import console
from dimspot.pipeline.commands import Commands
from dimspot.pipeline.fingerprints import sources
from dimspot.pipeline.params import Params
from dimspot.pipeline.startup import quick_imports
from dimspot.training.settings import ModelSettings, NetworkSettings

JOB_GIGABYTES = 0.75
"""The memory allowed for a stage, besides a training's `cache`."""
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
# What the stages import, at once or later. Imported here, it is imported once for all of them.
_FOR_ALL = (
    "dimspot.pipeline.stages.train",
    "dimspot.pipeline.stages.evaluate",
    "mlflow.store.tracking.sqlalchemy_store",
    "mlflow.store.model_registry.sqlalchemy_store",
)
_FOR_NETWORKS = ("dimspot.training.fit", "dimspot.training.export")


def run(params: Params) -> None:
    models = {name: each for name, each in params.models.items() if _can_share(each)}
    if _slots(models.values()) < 2:
        return
    with quick_imports():
        from dvc.repo import Repo

    with Repo() as repo:
        # A user's own stage may have a list of commands.
        stages = {str(each.cmd): each for each in repo.stage.collect(str(layout.PIPELINE)) if not each.frozen}
        due = {name: each for name, each in models.items() if _is_due(stages.get(f"dimspot train {name}"))}
        due = {name: each for name, each in due.items() if len(due) > 1 and _on_processor(each, params)}
        if (slots := _slots(due.values())) < 2:
            return
        console.print(f"Running {', '.join(due)}, {slots} at a time.")
        networks = [name for name, each in due.items() if isinstance(each, NetworkSettings)]
        with quick_imports():
            for module in _FOR_ALL + _FOR_NETWORKS * bool(networks):
                importlib.import_module(module)
        # Each job would also parse these files again, for the keys of its checkpoint and its cached scores.
        sources("dimspot.pipeline.stages.evaluate")
        sources("dimspot.training.fit")
        # The long jobs go first, so that the short ones fill the cores to the end.
        with closing(_finished(stages, dict.fromkeys([*networks, *due]), slots)) as finished:
            _save(finished)


def _finished(stages: dict[str, Any], models: Iterable[str], slots: int) -> Generator[Any, None, None]:
    """Run the models' stages, and give each as it succeeds. `stages` are DVC's, by their commands."""
    waiting = deque(("train", name) for name in models)
    with Commands() as running:
        while waiting or running:
            while waiting and len(running) < slots:
                running.start(waiting.popleft())
            (kind, name), succeeded = running.wait()
            if not succeeded:
                console.print(f"{kind}@{name} failed beside the others, so DVC will run it alone.")
                continue
            yield stages[f"dimspot {kind} {name}"]
            if kind == "train" and _is_due(stages.get(f"dimspot evaluate {name}")):
                waiting.append(("evaluate", name))


def _can_share(settings: ModelSettings) -> bool:
    """A network without `threads` takes all cores, and would come out differently on fewer."""
    if isinstance(settings, NetworkSettings) and (not settings.threads or (settings.devices or 1) > 1):
        return False
    # A model that is made from another stage's output must keep its turn.
    return not any(file.resolve().is_relative_to(layout.model("").resolve()) for file in files_of(settings))


def _on_processor(settings: ModelSettings, params: Params) -> bool:
    """A training on GPUs takes all of them."""
    if not isinstance(settings, NetworkSettings):
        return True
    with quick_imports():
        from dimspot.training.devices import listed_gpus

    device = settings.device or params.device
    return device == "cpu" or (device == "auto" and not listed_gpus()["cuda"])


def _slots(models: Iterable[ModelSettings]) -> int:
    """How many of their stages the cores and the free memory hold at once."""
    if not (models := list(models)):
        return 0
    networks = [each for each in models if isinstance(each, NetworkSettings)]
    threads = max((each.threads or 1 for each in networks), default=1)
    gigabytes = JOB_GIGABYTES + max((each.cache for each in networks), default=0)
    return min(len(models), cores() // threads, int(_free_memory() / 2**30 / gigabytes))


def _free_memory() -> int:
    """In bytes. A container sees its host's, and is killed at a limit of its own."""
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.is_file() else ""
    free = int(psutil.virtual_memory().available)
    return min(free, int(limit)) if limit.isdigit() else free


def _is_due(stage: Any) -> bool:
    """Whether this stage's inputs have changed, and DVC's run cache holds no outputs for them."""
    if stage is None or stage.always_changed or not all(dep.exists for dep in stage.deps):
        return False
    with stage.repo.lock:
        if not (stage.changed_stage() or stage.changed_deps()):
            return False
        stage.save_deps()
        return stage.repo.stage_cache._load(stage) is None


def _save(stages: Iterable[Any]) -> None:
    """As `dvc commit` does for each stage, with one write of dvc.lock at the end."""
    saved = []
    try:
        for stage in stages:
            with stage.repo.lock:
                stage.save()
                stage.commit()
            saved.append(stage)
    finally:
        # Time may be up before DVC comes to them, and `dvc push` takes only what dvc.lock names.
        if saved:
            saved.sort(key=lambda stage: stage.addressing)  # Not by which job ended first.
            with saved[0].repo.lock:
                saved[0].dvcfile.dump_stages(saved, update_pipeline=False)

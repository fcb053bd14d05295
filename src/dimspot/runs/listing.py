"""The registry as text."""

from collections.abc import Iterator

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from dimspot.runs import registry
from dimspot.runs.store import Store, open_store

_SHOWN = ("target_f1", "ap50", "iou", "pd", "fa")


def registry_lines() -> Iterator[str]:
    """Each registered model's versions, newest first."""
    with open_store(create=False) as store:
        models = registry.registered_models(store)
        for name, model in models.items():
            champion = int(model.aliases.get(registry.CHAMPION, 0))
            yield f"models:/{name}@champion is version {champion}" if champion else f"{name} has no champion"
            for number, version in reversed(registry.versions(store, name).items()):
                decision = version.tags.get(registry.DECISION_TAG, "undecided")
                title = (
                    "champion"
                    if number == champion
                    else decision.replace(registry.PROMOTED, "former champion")
                )
                yield f"  {number:<3} {title}. {version.tags.get(registry.REASON_TAG, '')}"
                yield from (f"      {line}" for line in _origin(store, version))
        if not models:
            yield "Empty. `dvc repro` fills it."


def _origin(store: Store, version: ModelVersion) -> Iterator[str]:
    try:
        run = store.client.get_run(version.run_id).data
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        yield "Its run is gone."
        return
    keys = dict.fromkeys((version.tags.get(registry.METRIC_TAG), *_SHOWN))
    for split in ("validation", "test"):
        values = {key: run.metrics.get(f"{split}_{key}") for key in keys}
        if shown := [f"{key} {value:.4g}" for key, value in values.items() if value is not None]:
            yield f"{split:<10} {', '.join(shown)}"
    commit = run.tags.get("mlflow.source.git.commit", "none")[:10]
    changes = " with changes" if run.tags.get("mlflow.source.git.dirty") == "true" else ""
    yield f"run {version.run_id}, commit {commit}{changes}, data {run.params.get('data_hash', 'unknown')}"

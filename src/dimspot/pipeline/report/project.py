"""The report's sections, from the files that a project's stages left."""

from collections.abc import Sequence

from dimspot.datasets.remarks import remarks
from dimspot.detectors.networks.runtime import read_info
from dimspot.errors import DimspotError
from dimspot.evaluation.names import OF_THE_MODEL
from dimspot.io import layout
from dimspot.io.text import read_json
from dimspot.pipeline.report.page import Model, Section
from dimspot.pipeline.results import read_results
from dimspot.runs.decisions import read_best


def read_section(dataset: str, models: Sequence[str]) -> Section:
    """The section of `dataset`, which shows the plot of its prior boxes if a model uses them."""
    shown = [_model(name) for name in models]
    best, priors = read_best().get(dataset), layout.priors(dataset) / "priors.png"
    validated = layout.validated(dataset)
    with_priors = any("priors" in read_info(layout.model_file(name)).settings for name in models)
    summary = f"No model of {dataset} has been chosen, since none was seen to find a target on validation."
    return Section(
        dataset,
        best.reason if best and best.model in models else summary,
        shown,
        list(remarks(read_json(validated))) if validated.is_file() else [],
        {"Prior boxes": priors} if with_priors and priors.is_file() else {},
        best.model if best else None,
    )


def _model(name: str) -> Model:
    folder = layout.evaluation(name)
    metrics = read_json(layout.metrics(name)) if layout.metrics(name).is_file() else None
    if metrics is None or (metrics["frames"] and not (folder / "crops.csv").is_file()):
        raise DimspotError(f"{name} has not been evaluated by this dimspot. Run `dvc repro evaluate@{name}`.")
    results = read_results(name)
    fixed = {key: metrics[key] for key in ("frames", *OF_THE_MODEL) if key in metrics}
    notes = list(results.notes)
    if len(results.seeds) > 1:
        notes.append(
            f"The row of {name} is the mean of {len(results.seeds)} seeds. Its curves and crops are those of "
            f"seed {results.chosen}, which is the best on validation."
        )
    return Model(
        name,
        [fixed | seed.test for seed in results.seeds.values()],
        metrics,
        folder if metrics["frames"] else None,
        f"{folder.relative_to(layout.REPORT.parent).as_posix()}/",
        notes,
        layout.history(name),
    )

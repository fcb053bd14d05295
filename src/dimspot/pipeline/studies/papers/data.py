"""A study's data sets, made by the ordinary stages."""

from dimspot.pipeline.stages import extract, inject, priors, simulate, split, validate
from dimspot.pipeline.studies.papers.settings import Study


def prepare(study: Study) -> None:
    """Run the data stages for every data set. Only those that a model learns from are split."""
    params = study.project()
    simulate.run(params)
    for stage in (extract, inject):
        for name in params.datasets:
            stage.run(params, name)
    for stage in (split, validate, priors):
        for name in sorted(study.learned_from):
            stage.run(params, name)

"""What each network of a study costs at the paper's size, however narrow it was trained."""

from pathlib import Path

from dimspot.datasets.subset import open_subsets
from dimspot.io.files import write_json
from dimspot.io.progress import track
from dimspot.pipeline.studies.papers.settings import Study
from dimspot.training.data import TrainingData
from dimspot.training.settings import NetworkSettings

COSTS = Path("reports/costs.json")


def count(study: Study) -> None:
    """Write the parameters and FLOPs of each network to `COSTS`."""
    from dimspot.training.export import cost

    costs = {}
    for name in track(study.models, "count"):
        settings = study.full_size(name)
        if isinstance(settings, NetworkSettings):
            # The weights' values do not change the count, so none are fetched.
            settings = settings.model_copy(update={"pretrained": False})
            data = TrainingData(open_subsets(settings.dataset)["train"])
            costs[name] = cost(settings.make_task(data, study.seed).eval())
    write_json(COSTS, costs)

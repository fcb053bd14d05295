"""An experiment's figure: a panel for each background."""

from collections.abc import Mapping
from pathlib import Path

from dimspot.pipeline.report.figures import COLOURS, figure
from dimspot.pipeline.studies.roc.settings import Experiment
from dimspot.pipeline.studies.roc.simulation import RATES, Curve


def plot_experiment(path: Path, experiment: Experiment, curves: Mapping[str, Mapping[str, Curve]]) -> None:
    """`curves` are by background, then by case."""
    with figure(path, (1.8 + 3.4 * len(curves), 3.6)) as drawing:
        panels = drawing.subplots(1, len(curves), sharey=True, squeeze=False)[0]
        for panel, (background, simulated) in zip(panels, curves.items(), strict=True):
            for number, (name, case) in enumerate(experiment.cases.items()):
                if curve := simulated.get(name):
                    colour = COLOURS[number % len(COLOURS)]
                    panel.fill_between(curve.pfa, curve.low, curve.high, color=colour, alpha=0.25, lw=0)
                    panel.plot(curve.pfa, curve.pd, color=colour, label=name, lw=1.2)
                    panel.plot(RATES, case.theory(RATES), color=colour, ls=(0, (2, 2)))
            panel.set(title=background, xscale="log", xlabel="False alarms per pixel", xlim=(RATES[0], 1))
            panel.xaxis.set_major_formatter("{x:g}")
        panels[0].set(ylabel="Pd", ylim=(0, 1.02))
        drawing.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
        drawing.suptitle(
            f"{experiment.title}\nSolid: simulated, with a 95% band. Dashed: theory for Gaussian noise.",
            fontsize=10,
        )

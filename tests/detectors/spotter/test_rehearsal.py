"""What a starting model knew, kept through a training on one class."""

import copy

import pytest
import torch
from torch.nn import functional

from dimspot.detectors.spotter.network import Inspector
from dimspot.detectors.spotter.rehearsal import recall

SIDE = 16


def bars(count, upright):
    glimpses = 0.5 * torch.randn(count, 1, SIDE, SIDE)
    glimpses[:, :, 7:9, 3:13] += 8
    return glimpses.transpose(2, 3) if upright else glimpses


def teach(inspector, draw, steps, rehearsal=None):
    optimizer = torch.optim.Adam(inspector.parameters(), 3e-3)
    for _ in range(steps):
        glimpses, classes = draw()
        head = inspector(glimpses, glimpses[:, :0, 0, 0])
        loss = functional.cross_entropy(head.classes, classes, label_smoothing=0.1)
        loss = loss + functional.softplus(-head.objectness).mean()
        optimizer.zero_grad()
        (loss + (rehearsal.loss(inspector) if rehearsal else 0)).backward()
        optimizer.step()


@pytest.mark.slow
def test_rehearsal_keeps_the_classes_that_new_labels_lack():
    torch.manual_seed(0)
    start = Inspector(1, 0.25, 3, SIDE, False, 0)
    teach(start, lambda: (torch.cat([bars(8, False), bars(8, True)]), torch.arange(16) // 8), 60)
    rehearsal = recall(start.eval(), (1, SIDE, SIDE), 2)

    def crosses():
        return bars(8, False) + bars(8, True), torch.full((8,), 2)

    def named(rehearsal):
        teach(tuned := copy.deepcopy(start), crosses, 80, rehearsal)
        shown = torch.cat([bars(8, False), bars(8, True), crosses()[0]])
        return tuned(shown, shown[:, :0, 0, 0]).classes.argmax(dim=1).view(3, 8).mode().values.tolist()

    assert named(None) == [2, 2, 2]
    assert named(rehearsal) == [0, 1, 2]

import gc
from types import SimpleNamespace

import torch

from dimspot.training.callbacks import History


def live_tensors():
    return sum(type(each) is torch.Tensor for each in gc.get_objects())


def test_an_epochs_loss_is_the_mean_of_its_steps_of_which_no_tensor_is_kept():
    history, trainer, task = (
        History(),
        SimpleNamespace(world_size=1),
        SimpleNamespace(steps=100, state_dict=dict),
    )
    for scale in (1, 2):
        before = live_tensors()
        for step in range(task.steps):
            history.on_train_batch_end(trainer, task, {"loss": torch.tensor(float(scale * step))})
        assert live_tensors() <= before + 1
        history.on_train_epoch_end(trainer, task)
    assert history.rows == [{"epoch": 1, "train_loss": 49.5}, {"epoch": 2, "train_loss": 99}]

"""Train the network that names the tracks of the two video models.

    python scripts/track_classifier/train.py DATA CACHE classifier.onnx

DATA is the folder that `benchmarks/video_data.py` lays out, and CACHE keeps the crops that are cut from its
clips. `attach.py` then stores the result in a model's file.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch
from batches import SHARES, Batches
from torch import Tensor, nn
from torch.nn import functional
from tracks import read_clutter, read_tracks

from dimspot.detectors.networks.track_classifier import SIDE

_MIDDLE = slice(5 * SIDE // 16, 11 * SIDE // 16)
_LEAST_SPEED = 0.05
"""In sizes a second. Slower motion is lost in a box's jitter."""


class Network(nn.Module):
    """Class logits from crops and a path: see `CropClassifier`."""

    def __init__(self) -> None:
        super().__init__()
        layers = []
        for shape in ((3, 32, 4, 2), (32, 48, 3, 2), (48, 48, 3, 1), (48, 80, 3, 2), (80, 80, 3, 1)):
            layers += [
                nn.Conv2d(*shape, padding=1, bias=False),
                nn.BatchNorm2d(shape[1]),
                nn.ReLU(inplace=True),
            ]
        self.shape = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())
        self.motion = nn.Sequential(nn.BatchNorm1d(6), nn.Linear(6, 24), nn.ReLU())
        self.head = nn.Sequential(nn.Linear(80 + 24, 64), nn.ReLU(), nn.Linear(64, len(SHARES)))

    def forward(self, crops: Tensor, path: Tensor) -> Tensor:
        planes = standardised(crops).contiguous(memory_format=torch.channels_last)
        return self.head(torch.cat([self.shape(planes), self.motion(path_features(path))], dim=1))


def standardised(crops: Tensor) -> Tensor:
    """At unit variance and with the target bright, so that white-hot and black-hot give the same answer."""
    crops = crops - crops.mean((2, 3), keepdim=True)
    crops = crops / (crops.square().mean((2, 3), keepdim=True).sqrt() + 1e-4)
    return crops * crops[..., _MIDDLE, _MIDDLE].pow(3).sum((1, 2, 3), keepdim=True).sign()


def path_features(path: Tensor) -> Tensor:
    """(B, 6) the logarithms of the duration, speed, headway, climb, wandering and acceleration."""
    steps = path[:, 1:] - path[:, :-1]
    velocity = steps[..., 1:] / (steps[..., :1] + 1e-3)
    mean = velocity.mean(dim=1, keepdim=True)
    vectors = velocity, mean, velocity[..., 1:], velocity - mean, velocity[:, 1:] - velocity[:, :-1]
    speeds = [each.square().sum(dim=2).sqrt().mean(dim=1) for each in vectors]
    return (torch.stack([-path[:, 0, 0], *speeds], dim=1) + _LEAST_SPEED).log()


def fit(batches: Batches, steps: int) -> Network:
    network = Network().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=steps, pct_start=0.1)
    for step in range(1, steps + 1):
        crops, paths, wanted = batches.next()
        with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
            loss = functional.cross_entropy(network(crops, paths).float(), wanted, label_smoothing=0.03)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 500 == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)
    return network.eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("data", "cache", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--splits", nargs="+", default=["train", "val"])
    parser.add_argument("--steps", type=int, default=4000)
    given = parser.parse_args()
    torch.manual_seed(0)
    cv2.setNumThreads(1)
    rng = np.random.default_rng(0)
    tracks, backgrounds = read_tracks(given.data / "aerial", given.splits, given.cache)
    batches = Batches(tracks, np.concatenate([backgrounds, read_clutter(given.data / "clutter", rng)]), rng)
    network, (crops, paths, _) = fit(batches, given.steps), batches.next()
    torch.onnx.export(network, (crops[:1], paths[:1]), given.out, input_names=["crops", "path"], dynamo=False)


if __name__ == "__main__":
    main()

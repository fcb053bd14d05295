"""Training batches of real and drawn targets, as other cameras might have seen them."""

from collections import Counter

import numpy as np
import shapes
import torch
from torch import Tensor
from torch.nn import functional
from tracks import WIDE_BOXES, WIDE_SIDE, Track

from dimspot.detectors.networks.track_classifier import CROP_BOXES, CROPS, PATH_SECONDS, SIDE, resampled_path

SHARES = {"bird": 0.21, "drone": 0.35, "aeroplane": 0.24, "helicopter": 0.2}
"""How often each class is shown, and so its prior. It is near the clips' own mix."""
REAL, DRAWN, EMPTY = 84, 38, 6
"""A batch's real targets, drawn ones, and bare background. The last teach that it names no class."""
WIDTH = CROP_BOXES / WIDE_BOXES
"""The share of a stored crop's side that the classifier sees."""
_DRAWINGS = 2500
"""Of each class."""
_STRIDES, _STRIDE_SHARES = (0, 1, 2, 4), (0.05, 0.6, 0.28, 0.07)
"""Stored crops between those of a sample: none at a track's start, and more from a slower camera."""
_PIXELS = functional.pad(
    functional.affine_grid(torch.eye(2, 3)[None], [1, 1, SIDE, SIDE], False), (0, 1), value=1
)


class Batches:
    """Makes batches from `tracks` and from (N, WIDE_SIDE, WIDE_SIDE) crops of background."""

    def __init__(self, tracks: list[Track], backgrounds: np.ndarray, rng: np.random.Generator) -> None:
        self._tracks, self._backgrounds, self._rng = tracks, torch.from_numpy(backgrounds), rng
        in_clip = Counter()
        for track in tracks:
            in_clip[track.clip] += len(track.crops)
        clips = Counter(
            (band, name) for band, name, _ in {(each.band, each.name, each.clip) for each in tracks}
        )
        # Both bands count alike, and so does each clip of a class, however many birds it holds.
        weights = [
            SHARES[each.name] * len(each.crops) / in_clip[each.clip] / clips[each.band, each.name]
            for each in tracks
        ]
        self._weights = np.divide(weights, sum(weights))
        self._drawings = np.array([[self._drawing(name) for _ in range(_DRAWINGS)] for name in SHARES])

    def next(self) -> tuple[Tensor, Tensor, Tensor]:
        """(B, CROPS, SIDE, SIDE) crops, (B, PATH_POINTS, 3) paths and (B, classes) wanted probabilities."""
        rng = self._rng
        chosen = [
            self._tracks[at] for at in rng.choice(len(self._tracks), REAL + DRAWN + EMPTY, p=self._weights)
        ]
        ends = [int(rng.random() * len(track.crops)) for track in chosen]
        steps = rng.choice(_STRIDES, (REAL, 1), p=_STRIDE_SHARES) * np.arange(1 - CROPS, 1)
        real = [
            track.crops[np.maximum(end + own, 0)]
            for track, end, own in zip(chosen, ends, steps, strict=False)
        ]
        kinds = rng.choice(len(SHARES), DRAWN, p=list(SHARES.values()))
        drawn = self._drawings[kinds, rng.integers(_DRAWINGS, size=DRAWN)]
        targets = torch.cat(
            [_jittered(torch.from_numpy(np.concatenate([real, drawn]))), self._clutter(EMPTY)]
        )
        labels = torch.tensor([*(list(SHARES).index(track.name) for track in chosen[:REAL]), *kinds])
        wanted = torch.cat(
            [functional.one_hot(labels, len(SHARES)), torch.tensor([list(SHARES.values())] * EMPTY)]
        )
        # A drawing gets the path of any class, so that a clear shape outweighs an unusual path.
        paths = torch.from_numpy(np.array([recent_path(*each) for each in zip(chosen, ends, strict=True)]))
        return _degraded(targets, self._clutter(len(targets)), rng), _shaken(paths), wanted

    def _drawing(self, name: str) -> np.ndarray:
        times, length = np.arange(CROPS) * self._rng.uniform(0.06, 0.13), self._rng.uniform(10, 22)
        return shapes.draw(name, times, WIDE_SIDE, length, self._rng)

    def _clutter(self, count: int) -> Tensor:
        """Background from any clip, which mostly drifts past."""
        wide = self._backgrounds[torch.randint(len(self._backgrounds), (count, 1))].expand(-1, CROPS, -1, -1)
        drift = 0.08 * torch.randn(count, 1, 2) * (torch.rand(count, 1, 1) < 0.6)
        shifts = 0.15 * torch.randn(count, 1, 2) + drift * (torch.arange(CROPS)[:, None] - 1)
        return viewed(wide, torch.eye(2) * _uniform(count, 0.35, 0.8), shifts) / 255


def recent_path(track: Track, end: int) -> np.ndarray:
    """The path that the classifier is given at crop number `end`."""
    start = np.searchsorted(track.path[:, 0], track.path[end, 0] - PATH_SECONDS)
    return resampled_path(track.path[start : end + 1], track.sizes[end])


def viewed(wide: Tensor, matrices: Tensor, shifts: Tensor) -> Tensor:
    """(B, CROPS, SIDE, SIDE) from wide crops, by (B, CROPS, 2, 2) matrices and (B, CROPS, 2) shifts."""
    affine = torch.cat([matrices.expand(len(wide), CROPS, 2, 2), shifts[..., None]], dim=3).flatten(0, 1)
    grid = (affine @ _PIXELS.view(-1, 3).T).transpose(1, 2).reshape(-1, SIDE, SIDE, 2)
    planes = wide.reshape(-1, 1, WIDE_SIDE, WIDE_SIDE).float()
    return functional.grid_sample(planes, grid, padding_mode="border", align_corners=False).view(
        -1, CROPS, SIDE, SIDE
    )


def _jittered(wide: Tensor) -> Tensor:
    """Mirrored, tilted, and in a box as unsteady as a detector's and often tighter than a label's."""
    count = len(wide)
    tilt = 0.17 * torch.randn(count)
    turn = torch.stack([tilt.cos(), -tilt.sin(), tilt.sin(), tilt.cos()], dim=1).view(-1, 1, 2, 2)
    axes = (
        torch.cat([_signs(count), torch.ones(count, 1, 1, 1)], dim=3)
        * (0.07 * torch.randn(count, 1, 1, 2)).exp()
    )
    widths = WIDTH * (_uniform(count, -0.55, 0.35) + 0.03 * torch.randn(count, CROPS, 1, 1)).exp()
    shifts = 0.03 * torch.randn(count, 1, 2) + 0.012 * torch.randn(count, CROPS, 2)
    return viewed(wide, turn * axes * widths, shifts)


def _degraded(crops: Tensor, clutter: Tensor, rng: np.random.Generator) -> Tensor:
    """With another tone curve, blur, background and noise."""
    count = len(crops)
    low, high = crops.amin((2, 3), keepdim=True), crops.amax((2, 3), keepdim=True)
    crops = (((crops - low) / (high - low + 1e-3) + 1e-3).log() * _uniform(count, -0.5, 0.5).exp()).exp()
    blurred = torch.randperm(count)[: count // 6]
    crops[blurred] = _enlarged(functional.interpolate(crops[blurred], int(rng.integers(10, 20)), mode="area"))
    crops += clutter * _uniform(count, -1.2, 1.2) * (_uniform(count, 0, 1) < 0.55)
    noisy, grain = torch.randperm(count)[: count // 2], int(rng.integers(12, SIDE))
    crops[noisy] += _enlarged(torch.randn(len(noisy), CROPS, grain, grain)) * _uniform(len(noisy), 0, 0.07)
    return crops


def _shaken(paths: Tensor) -> Tensor:
    """Faster or slower, with a detector's jitter, and now and then from a camera that follows the target."""
    count = len(paths)
    followed = torch.where(torch.rand(count, 1, 1) < 0.1, 0.4 * torch.rand(count, 1, 1), 1)
    places = paths[..., 1:] * (0.3 * torch.randn(count, 1, 1)).exp() * followed
    places += 0.06 * torch.rand(count, 1, 1) * torch.randn_like(places) * (paths[..., :1] < 0)
    return torch.cat([paths[..., :1], places], dim=2)


def _enlarged(crops: Tensor) -> Tensor:
    return functional.interpolate(crops, SIDE, mode="bilinear")


def _uniform(count: int, low: float, high: float) -> Tensor:
    return torch.empty(count, 1, 1, 1).uniform_(low, high)


def _signs(count: int) -> Tensor:
    return _uniform(count, -1, 1).sign()

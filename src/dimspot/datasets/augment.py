"""Augmentation. This is the only module that uses albumentations, whose successor is AGPL."""

from typing import Any

import albumentations
import numpy as np
from numpy.random import Generator

from dimspot.detections import Array

_SPAN = 2.0**15
"""albumentations takes floats from 0 to 1. Signed planes are divided by this, and centred on a half."""
_NOISE = (0.1, 0.6)
"""The deviation of added noise, in the planes' units."""
_BLUR, _SHARPNESS = (0.3, 0.55), (0.0, 0.6)
"""A Gaussian's sigma in pixels, and the strength of unsharp masking. A point stays a point under both."""


def _apply(pipeline: albumentations.Compose, rng: Generator, **data: Array) -> dict[str, Any]:
    # Seeded for each sample, since a seeded pipeline would repeat itself in every worker and epoch.
    pipeline.set_random_seed(int(rng.integers(2**31)))
    return pipeline(**data)


class Mirror:
    """Mirrors an (H, W, channels) image together with its labels.

    Args:
        upright: Whether to mirror only from left to right. Point targets may turn any way.
        square: Whether the images are square, and so can be transposed.
    """

    def __init__(self, *, upright: bool, square: bool) -> None:
        steps = [albumentations.HorizontalFlip()]
        if not upright:
            steps += [albumentations.VerticalFlip(), *([albumentations.Transpose()] if square else [])]
        self._masks = albumentations.Compose(steps)
        self._boxes = albumentations.Compose(steps, albumentations.BboxParams("coco", clip=True))

    def with_mask(self, image: Array, mask: Array, rng: Generator) -> tuple[Array, Array]:
        """The image and its (H, W) mask."""
        result = _apply(self._masks, rng, image=image, mask=mask.astype(np.uint8))
        return result["image"], result["mask"]

    def with_boxes(self, image: Array, boxes: Array, rng: Generator) -> tuple[Array, Array]:
        """The image and its (N, 5) boxes: x, y, w, h and the class's index."""
        result = _apply(self._boxes, rng, image=image, bboxes=boxes)
        return result["image"], np.reshape(result["bboxes"], (-1, 5))


class Photometric:
    """Shows normalised planes as another camera, or a scene with other clutter, would give them.

    All channels get the same gain and offset, lest the change itself look like motion.

    Args:
        gain: The least and the greatest factor.
        offset: The most that is added or taken away, in the planes' units.
        texture: The share of images that get noise, blur or sharpening.
    """

    def __init__(self, gain: tuple[float, float], *, offset: float = 0, texture: float = 0) -> None:
        self._gain = albumentations.Compose([albumentations.MultiplicativeNoise(gain, p=1)])
        steps: list[Any] = []
        if offset:
            steps.append(albumentations.RandomBrightnessContrast(offset / _SPAN, 0, p=1))
        if texture:
            choices = [
                albumentations.GaussNoise((_NOISE[0] / _SPAN, _NOISE[1] / _SPAN), p=1),
                albumentations.GaussianBlur((3, 3), _BLUR, p=0.5),
                albumentations.Sharpen(_SHARPNESS, method="gaussian", kernel_size=3, sigma=0.8, p=0.5),
            ]
            steps.append(albumentations.OneOf(choices, p=texture))
        self._others = albumentations.Compose(steps) if steps else None

    def __call__(self, planes: Array, rng: Generator) -> Array:
        """(H, W, C) float32 from (H, W, C) planes whose background is near 0."""
        # Sharpen turns an (H, W, 1) image into (H, W, W), so a single channel goes without its axis.
        scaled = (planes if planes.shape[2] > 1 else planes[..., 0]).astype(np.float32) / _SPAN
        # A gain keeps 0 where it is, so it acts on the magnitudes.
        scaled = np.copysign(_apply(self._gain, rng, image=np.abs(scaled))["image"], scaled)
        if self._others is not None:
            scaled = _apply(self._others, rng, image=scaled + 0.5)["image"] - 0.5
        return np.atleast_3d(scaled * _SPAN)

"""Augmentation. The only module that uses albumentations, whose successor is AGPL."""

import albumentations
import numpy as np

from dimspot.detections import Array


class Augment:
    """Mirrors an (H, W, channels) image with its labels. Patches of point targets may turn any way too."""

    def __init__(self, *, upright: bool, square: bool) -> None:
        steps = [albumentations.HorizontalFlip()]
        if not upright:
            steps += [albumentations.VerticalFlip(), *([albumentations.Transpose()] if square else [])]
        self._masks = albumentations.Compose(steps)
        self._boxes = albumentations.Compose(steps, albumentations.BboxParams("coco", clip=True))

    def with_mask(self, image: Array, mask: Array, seed: int) -> tuple[Array, Array]:
        # Seeded per sample: a seeded pipeline would repeat itself in every worker and epoch.
        self._masks.set_random_seed(seed)
        result = self._masks(image=image, mask=mask.astype(np.uint8))
        return result["image"], result["mask"]

    def with_boxes(self, image: Array, boxes: Array, seed: int) -> tuple[Array, Array]:
        """`boxes` is (N, 5): x, y, w, h and the class's index."""
        self._boxes.set_random_seed(seed)
        result = self._boxes(image=image, bboxes=boxes)
        return result["image"], np.reshape(result["bboxes"], (-1, 5))

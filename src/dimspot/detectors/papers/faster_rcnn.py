"""Faster R-CNN (Ren et al.), as STI's rival: torchvision's two stages on the VGG16 that STI has."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import RoIHeads
from torchvision.models.detection.rpn import RegionProposalNetwork, RPNHead
from torchvision.ops import MultiScaleRoIAlign, box_convert

from dimspot.detectors.networks.layers import scaled
from dimspot.detectors.papers.vgg import VGG

STRIDE, POOLED = 16, 7
RATIOS = (0.5, 1.0, 2.0)
PROPOSALS, SAMPLED = 300, 128
"""For a whole frame: the regions that the second stage is offered, and those that it learns from."""


class FasterRCNN(nn.Module):
    proposals = True

    def __init__(
        self,
        width: float,
        classes: int,
        size: int,
        pretrained: bool = False,
        anchors: Sequence[int] = (8, 16, 32, 64, 128),
    ) -> None:
        """`anchors` are sides in pixels. The original's 128, 256 and 512 would match no small target."""
        super().__init__()
        self.size = size
        self.vgg = VGG(3, width, norm=not pretrained)
        channels, fc = self.vgg.channels[-1], scaled(4096, width)
        self.rpn = RegionProposalNetwork(
            AnchorGenerator((tuple(anchors),), (RATIOS,)),
            RPNHead(channels, len(anchors) * len(RATIOS)),
            fg_iou_thresh=0.7,
            bg_iou_thresh=0.3,
            batch_size_per_image=256,
            positive_fraction=0.5,
            pre_nms_top_n={"training": 1000, "testing": 1000},
            post_nms_top_n={"training": PROPOSALS, "testing": PROPOSALS},
            nms_thresh=0.7,
        )
        self.regions = RoIHeads(
            MultiScaleRoIAlign(["conv5"], POOLED, sampling_ratio=1),
            TwoMLPHead(channels * POOLED**2, fc),
            FastRCNNPredictor(fc, 1 + classes),
            fg_iou_thresh=0.5,
            bg_iou_thresh=0.5,
            batch_size_per_image=SAMPLED,
            positive_fraction=0.25,
            bbox_reg_weights=None,
            # Unused: every box network's output goes through the same thresholding and suppression.
            score_thresh=0,
            nms_thresh=1,
            detections_per_img=PROPOSALS,
        )

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """(1, P, 4) boxes in pixels and (1, P, 1 + classes) logits, from (1, 3, S, S). P varies."""
        images, features = self._features(image)
        proposals, _ = self.rpn(images, features)
        pooled = self.regions.box_roi_pool(features, proposals, images.image_sizes)
        logits, offsets = self.regions.box_predictor(self.regions.box_head(pooled))
        # Each class has its own offsets. A region takes those of its likeliest.
        boxes = self.regions.box_coder.decode_single(offsets, proposals[0]).unflatten(1, (-1, 4))
        likeliest = 1 + logits[:, 1:].argmax(dim=1)
        boxes = boxes.gather(1, likeliest[:, None, None].expand(-1, 1, 4))[:, 0]
        return box_convert(boxes, "xyxy", "xywh")[None], logits[None]

    def loss(self, images: Tensor, truths: list[Tensor]) -> Tensor:
        targets = [
            {"boxes": box_convert(truth[:, :4], "xywh", "xyxy"), "labels": truth[:, 4].long() + 1}
            for truth in truths
        ]
        # A patch gets its share of a frame's regions, and twice as many proposals to draw them from.
        sampled = max(round(SAMPLED * (images.shape[-1] / self.size) ** 2), 16)
        self.regions.fg_bg_sampler.batch_size_per_image = sampled
        padded, features = self._features(images)
        proposals, first = self.rpn(padded, features, targets)
        best = [boxes[: 2 * sampled] for boxes in proposals]
        _, second = self.regions(features, best, padded.image_sizes, targets)
        return torch.stack([*first.values(), *second.values()]).sum()

    def _features(self, images: Tensor) -> tuple[ImageList, dict[str, Tensor]]:
        side = int(images.shape[-1])
        # torchvision spaces anchors by the input's side over the map's, rounded down: 15 for 300 over 19.
        padded = functional.pad(images, (0, -side % STRIDE) * 2)
        return ImageList(padded, [(side, side)] * len(images)), {"conv5": self.vgg(padded)[-1]}

    def load_imagenet(self, weights: dict[str, Tensor]) -> None:
        self.vgg.load(weights)
        head = self.regions.box_head
        for layer, name in ((head.fc6, "pre_logits.fc1"), (head.fc7, "pre_logits.fc2")):
            own = {"weight": torch.flatten(weights[f"{name}.weight"], 1), "bias": weights[f"{name}.bias"]}
            layer.load_state_dict(own)

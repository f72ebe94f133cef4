"""The detector's training loss: which anchors answer for which box, and how wrong they are.

Anchors are assigned by size and by distance from the centre, which is enough for shapes this regular.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from model import BINS, STRIDES, anchor_grid

# The longer side, in pixels, of the boxes that each stride answers for. The ranges overlap, so that a
# box near a boundary does not have its score divided between two strides.
SIDE_RANGES = {8: (0.0, 36.0), 16: (28.0, 60.0), 32: (48.0, math.inf)}
# How far from a box's centre an anchor may be, in strides.
CENTRE_RADIUS = 1.25
OVERLAP_WEIGHT = 2.5
DISTRIBUTION_WEIGHT = 0.5


def assign(boxes: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Matches anchors to boxes, [batch, slots, 4], of which unused slots are all zero.

    Returns each match's image, slot and anchor, and its distances to the box's sides in strides.
    """
    centres, strides = anchor_grid()
    points = (centres * strides).T
    low, high = boxes[:, :, None, :2], boxes[:, :, None, 2:]
    distances = torch.cat([points - low, high - points], dim=3) / strides[:, None]
    offset = ((low + high) / 2 - points).abs().amax(dim=3) / strides
    side = (high - low).amax(dim=3)

    fits = torch.zeros_like(offset, dtype=torch.bool)
    for stride in STRIDES:
        shortest, longest = SIDE_RANGES[stride]
        fits |= (strides == stride) & (side > shortest) & (side <= longest)
    eligible = fits & (offset < CENTRE_RADIUS) & (distances.amin(dim=3) > 0)

    nearest, slots = offset.masked_fill(~eligible, math.inf).min(dim=1)
    image, anchor = nearest.isfinite().nonzero(as_tuple=True)
    slot = slots[image, anchor]
    return image, slot, anchor, distances[image, slot, anchor]


def area(distances: Tensor) -> Tensor:
    return (distances[:, :2] + distances[:, 2:]).prod(dim=1)


def overlaps(predicted: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalized IoU of boxes given as distances from a shared anchor."""
    shared = area(torch.minimum(predicted, wanted))
    hull = area(torch.maximum(predicted, wanted))
    union = area(predicted) + area(wanted) - shared
    return shared / union, shared / union - (hull - union) / hull


def detection_loss(box_logits: Tensor, class_logits: Tensor, boxes: Tensor, classes: Tensor) -> Tensor:
    image, slot, anchor, wanted = assign(boxes)
    bins = torch.arange(float(BINS))
    log_probabilities = box_logits[image, :, anchor].reshape(-1, 4, BINS).log_softmax(dim=2)
    iou, generalized_iou = overlaps(log_probabilities.exp() @ bins, wanted)

    # A distance between two bins is shared between them, so that the distribution's mean is exact.
    shares = (1 - (wanted[:, :, None] - bins).abs()).clamp(min=0)
    distribution_loss = -(shares * log_probabilities).sum(dim=2).mean()

    # The score learns the box's IoU, so that non-maximum suppression keeps the best box.
    targets = torch.zeros_like(class_logits)
    targets[image, classes[image, slot], anchor] = iou.detach()
    entropy = F.binary_cross_entropy_with_logits(class_logits, targets, reduction="sum")

    overlap_loss = (1 - generalized_iou).mean()
    return entropy / len(anchor) + OVERLAP_WEIGHT * overlap_loss + DISTRIBUTION_WEIGHT * distribution_loss

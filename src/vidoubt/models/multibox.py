"""SSD's anchor matching and multibox loss, attenuated by learned variances where there are any.

No shape here depends on a tensor's values, so the host never waits for a GPU.
"""

import math
from typing import Annotated, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_iou

from vidoubt.data.footage.records import IGNORED, PADDING
from vidoubt.models.anchors import (
    Anchors,
    Corners,
    Outputs,
    decode,
    encode,
    margin_variances,
    margins,
)

_BACKGROUND = 0
_LOGIT_SAMPLES = 10
_SAMPLED_SHARE, _MIN_SAMPLED = 1 / 8, 4096


class Targets(NamedTuple):
    """What each anchor should predict."""

    classes: Annotated[Tensor, "batch anchor"]
    """0 is background, and classes count from 1; `IGNORED` is left out of the loss."""
    boxes: Annotated[Corners, "batch anchor"]


def match(
    anchors: Anchors,
    boxes: Annotated[Corners, "batch box"],
    labels: Annotated[Tensor, "batch box"],
    min_iou: float,
) -> Targets:
    """Give each anchor the box that it overlaps most, if their IoU reaches `min_iou`.

    Each box also gets its best anchor, whatever the IoU. A tubelet's is the mean over its frames.
    """
    boxes = boxes.to(anchors.dtype)
    if not labels.shape[1]:
        shape = (len(labels), len(anchors))
        return Targets(labels.new_zeros(shape), boxes.new_zeros(*shape, boxes.shape[2]))
    iou = box_iou(boxes.reshape(-1, 4), decode(torch.zeros_like(anchors), anchors))
    iou = iou.view(*labels.shape, -1, len(anchors)).mean(dim=2)
    is_best = (iou == iou.amax(dim=2, keepdim=True)) & (iou > 0)
    best, slot = (iou + is_best).masked_fill((labels == PADDING)[..., None], -1).max(dim=1)
    label = labels.gather(1, slot)
    classes = torch.where(label == IGNORED, IGNORED, label + 1) * (best >= min_iou)
    return Targets(classes, boxes.gather(1, slot[..., None].expand(-1, -1, boxes.shape[2])))


def multibox_loss(
    outputs: Outputs,
    log_variances: Outputs | None,
    anchors: Anchors,
    targets: Targets,
    negatives_per_positive: int,
) -> dict[str, Tensor]:
    """The `box_loss` and the `label_loss` of a batch, each per positive anchor.

    Hard negatives are mined over the whole batch, so that frames with no object count too.
    """
    offsets, classes = targets.boxes.shape[2], targets.classes.flatten()
    is_positive = classes > _BACKGROUND
    positives = is_positive.sum()
    predicted, logits = outputs.flatten(0, 1).split([offsets, outputs.shape[2] - offsets], dim=1)

    # A padding box has no size, and so offsets that are not finite.
    wanted = encode(targets.boxes, anchors).flatten(0, 1).where(is_positive[:, None], 0)
    box = functional.smooth_l1_loss(predicted, wanted.to(predicted.dtype), reduction="none")
    alarms = margins(logits.detach())
    if log_variances is not None:
        of_boxes, of_logits = log_variances.flatten(0, 1).split([offsets, logits.shape[1]], dim=1)
        box = box * (-of_boxes).exp() + of_boxes / 2  # Equation 3.
        # Otherwise false alarms could hide in a large variance, where mining never finds them.
        alarms = alarms + margin_variances(of_logits.detach()).sqrt()

    # Positives come first, then the negatives from the hardest on, and last the ignored anchors.
    priority = alarms.amax(dim=1).masked_fill(is_positive, math.inf)
    order = priority.masked_fill(classes == IGNORED, -math.inf).argsort(
        descending=True, stable=True
    )
    classes, divisor = classes[order], positives.clamp(min=1)
    rank = torch.arange(len(order), device=order.device)
    is_used = (rank < positives + negatives_per_positive * divisor) & (classes != IGNORED)
    classes = classes.clamp(min=_BACKGROUND)
    label = functional.cross_entropy(logits.index_select(0, order), classes, reduction="none")
    if log_variances is not None:
        # Noise for every anchor would be slow, so it goes to a fixed number of the first. Only a
        # very crowded batch uses more, and its easiest negatives then keep the plain loss.
        first = order[: max(int(_SAMPLED_SHARE * len(order)), _MIN_SAMPLED)]
        attenuated = _sampled_cross_entropy(
            logits.index_select(0, first), of_logits.index_select(0, first), classes[: len(first)]
        )
        label = torch.cat([attenuated, label[len(first) :]])
    return {
        "box_loss": box.sum(dim=1).where(is_positive, 0).sum() / (divisor * (offsets // 4)),
        "label_loss": label.where(is_used, 0).sum() / divisor,
    }


def _sampled_cross_entropy(logits: Tensor, log_variances: Tensor, classes: Tensor) -> Tensor:
    """For each anchor, minus the log of its class's mean probability under Gaussian noise."""
    # Classes go before anchors, since a softmax along a short last axis is slow.
    mean, deviation = logits.T.contiguous(), (log_variances.T.contiguous() / 2).exp()
    noise = torch.randn(_LOGIT_SAMPLES, *mean.shape, dtype=mean.dtype, device=mean.device)
    log_probs = (mean + deviation * noise).log_softmax(dim=1)  # Equation 4.
    of_class = log_probs.gather(1, classes.expand(_LOGIT_SAMPLES, 1, -1))[:, 0]
    return math.log(_LOGIT_SAMPLES) - of_class.logsumexp(dim=0)  # Equation 5.

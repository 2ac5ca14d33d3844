"""SSD's loss, attenuated by learned variances where there are any."""

import math
from typing import Annotated, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_iou

from vidoubt.data.footage.records import IGNORED, PADDING
from vidoubt.models.anchors import Anchors, Corners, decode, encode
from vidoubt.models.ssd import Outputs, margin_variances, margins

_BACKGROUND = 0
_LOGIT_SAMPLES = 10


class Targets(NamedTuple):
    classes: Annotated[Tensor, "batch anchor"]
    """0 is background, and classes count from 1; `IGNORED` is left out of the loss."""
    boxes: Annotated[Corners, "batch anchor"]


def match(
    anchors: Anchors,
    boxes: Annotated[Corners, "batch box"],
    labels: Annotated[Tensor, "batch box"],
    min_iou: float,
) -> Targets:
    """An anchor takes the box that it overlaps most, and each box its best anchor regardless.

    A tubelet's overlap is the mean over its frames.
    """
    samples, slots = (labels != PADDING).nonzero(as_tuple=True)
    if not len(slots):
        shape = (len(labels), len(anchors))
        return Targets(labels.new_zeros(shape), boxes.new_zeros(*shape, boxes.shape[2]))
    overlap = box_iou(boxes[samples, slots].view(-1, 4), decode(torch.zeros_like(anchors), anchors))
    overlap = overlap.unflatten(0, (len(slots), -1)).mean(dim=1)
    claims = overlap == overlap.amax(dim=1, keepdim=True)
    bids = overlap.new_full((len(labels), int(slots.max()) + 1, len(anchors)), -1)
    bids[samples, slots] = overlap + (claims & (overlap > 0))
    best, slot = bids.max(dim=1)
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
    """Hard negatives are mined over the batch, so that frames with no object teach too."""
    is_object = targets.classes > _BACKGROUND
    # Indices, since a GPU would have to be waited for at every use of a mask.
    found = is_object.nonzero(as_tuple=True)
    objects = max(len(found[0]), 1)
    offsets = targets.boxes.shape[2]
    alarms = margins(outputs.detach()[..., offsets:])
    if log_variances is not None:
        # Or false alarms could hide in a large variance, where mining would never find them.
        alarms = alarms + margin_variances(log_variances.detach()[..., offsets:]).sqrt()
    is_hard = _hardest(alarms, targets, objects * negatives_per_positive)
    taught = (is_object | is_hard).nonzero(as_tuple=True)

    wanted = encode(targets.boxes[found], anchors[found[1]])
    box = functional.smooth_l1_loss(outputs[found][:, :offsets], wanted, reduction="none")
    logits = outputs[taught][None, :, offsets:]
    if log_variances is not None:
        # Equation 3.
        box_spread = log_variances[found][:, :offsets]
        box = box * (-box_spread).exp() + box_spread / 2
        # Equation 4.
        deviation = (log_variances[taught][:, offsets:] / 2).exp()
        logits = logits + deviation * torch.randn_like(logits.expand(_LOGIT_SAMPLES, -1, -1))
    # Equation 5, in logarithms.
    log_probs = logits.log_softmax(dim=2).logsumexp(dim=0) - math.log(len(logits))
    label = functional.nll_loss(log_probs, targets.classes[taught], reduction="sum")
    return {"box_loss": box.sum() / (objects * offsets // 4), "label_loss": label / objects}


def _hardest(
    alarms: Annotated[Tensor, "batch anchor class"], targets: Targets, count: int
) -> Tensor:
    is_background = targets.classes == _BACKGROUND
    alarm = alarms.amax(dim=2).where(is_background, -torch.inf)
    chosen = alarm.flatten().topk(min(count, alarm.numel())).indices
    is_chosen = torch.zeros_like(is_background).flatten().index_fill(0, chosen, True)
    return is_background & is_chosen.view_as(alarm)

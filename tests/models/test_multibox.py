"""The loss, whose shapes are fixed, against one that selects its anchors in the obvious way."""

import pytest
import torch
from torch.nn import functional

from vidoubt.data.footage.records import IGNORED, PADDING
from vidoubt.models import multibox
from vidoubt.models.anchors import encode
from vidoubt.models.multibox import Targets, match, multibox_loss

ANCHORS = torch.tensor([[5.0, 5, 10, 10]] * 200)


def random_batch(positive_share):
    torch.manual_seed(0)
    draw = torch.rand(3, len(ANCHORS))
    classes = torch.randint(1, 3, draw.shape).where(draw < positive_share, 0)
    near = torch.rand(*draw.shape, 2)
    boxes = torch.cat([near, near + 9], dim=2) * (classes > 0)[..., None]
    outputs = torch.randn(*draw.shape, 7, requires_grad=True)
    return outputs, Targets(classes.masked_fill(draw > 0.9, IGNORED), boxes)


def by_selection(outputs, targets):
    is_positive, logits = targets.classes > 0, outputs[..., 4:]
    count = int(is_positive.sum())
    wanted = encode(targets.boxes[is_positive], ANCHORS[0])
    box = functional.smooth_l1_loss(outputs[is_positive][:, :4], wanted, reduction="sum")
    negatives = logits[targets.classes == 0]
    alarms = negatives[:, 1:].amax(dim=1) - negatives[:, 0]
    hardest = negatives[alarms.argsort(descending=True)[: 3 * count]]
    label = functional.cross_entropy(
        logits[is_positive], targets.classes[is_positive], reduction="sum"
    )
    return {
        "box_loss": box / count,
        "label_loss": (label - hardest.log_softmax(1)[:, 0].sum()) / count,
    }


@pytest.mark.parametrize("positive_share", [0.05, 0.5], ids=["sparse", "too few negatives"])
def test_the_loss_and_its_gradient_are_those_of_the_selected_anchors(positive_share):
    outputs, targets = random_batch(positive_share)
    both = multibox_loss(outputs, None, ANCHORS, targets, 3), by_selection(outputs, targets)
    torch.testing.assert_close(*both)
    torch.testing.assert_close(*(torch.autograd.grad(sum(each.values()), outputs) for each in both))


def test_anchors_beyond_those_that_get_noise_are_still_in_the_loss(monkeypatch):
    monkeypatch.setattr(multibox, "_MIN_SAMPLED", 0)
    outputs, targets = random_batch(0.2)
    log_variances = torch.tensor([0.0] * 4 + [-40] * 3).expand_as(outputs)
    losses = multibox_loss(outputs, log_variances, ANCHORS, targets, 3)
    torch.testing.assert_close(losses, by_selection(outputs, targets))


def test_the_label_loss_averages_probabilities_over_the_noise(monkeypatch):
    monkeypatch.setattr(multibox, "_LOGIT_SAMPLES", 50_000)
    torch.manual_seed(0)
    outputs = torch.tensor([[[0.0, 0, 0, 0, 2, -1]]])
    log_variances = torch.tensor([[[1.0, 1, 1, 1, 1, 3]]]).log()
    targets = Targets(torch.tensor([[1]]), torch.tensor([[[0.0, 0, 10, 10]]]))
    # The margin is normal, with a mean of -3 and a variance of 4.
    margin = torch.distributions.Normal(-3, 2).icdf(torch.linspace(0, 1, 10_001)[1:-1])
    loss = multibox_loss(outputs, log_variances, ANCHORS[:1], targets, 3)["label_loss"]
    assert loss.item() == pytest.approx(-margin.sigmoid().mean().log().item(), abs=0.02)


@pytest.mark.parametrize("slots", [0, 2])
def test_images_without_boxes_are_all_background(slots):
    targets = match(ANCHORS, torch.zeros(3, slots, 4), torch.full((3, slots), PADDING), 0)
    assert targets.classes.shape == (3, len(ANCHORS))
    assert not targets.classes.any()

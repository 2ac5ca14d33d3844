import math

import pytest
import timm
import torch
from detectors import backbone_settings, detector, lively, picture
from torchvision.models.detection._utils import BoxCoder

from vidoubt.errors import InputError
from vidoubt.models.anchors import anchor_shapes, decode, encode, place_anchors
from vidoubt.models.backbones import Backbone
from vidoubt.models.multibox import IGNORED, PADDING, Targets, match, multibox_loss
from vidoubt.models.stream import fused


def has_batch_norm(network):
    return any(isinstance(layer, torch.nn.BatchNorm2d) for layer in network.modules())


@pytest.mark.parametrize("s1l0", [False, True])
@pytest.mark.parametrize("backbone", ["mobilenet_v1", "mobilenet_v2", "resnet18"])
def test_every_backbone_gives_the_papers_strides_and_folds(backbone, s1l0):
    network = detector(backbone, s1l0, top_down=None).network.eval()
    fast = fused(network)
    assert (has_batch_norm(network), has_batch_norm(fast)) == (True, False)
    frames = torch.tensor(picture(size=(67, 131)))[None]
    with torch.no_grad():
        maps = network.features(frames)
        outputs = network.outputs(maps)
        torch.testing.assert_close(fast.outputs(fast.features(frames)), outputs, atol=1e-3, rtol=0)
    strides = [8, 16, 32, 64, 128, 256]
    assert [m.shape[2:] for m in maps] == [(math.ceil(67 / s), math.ceil(131 / s)) for s in strides]
    assert len(network.extras) == (4 if s1l0 else 3)
    assert outputs.shape == (1, len(network.anchors(maps, frames.shape[1:3])), 7)


def test_folding_keeps_the_outputs_of_learned_batch_statistics():
    network, frames = lively().network, torch.tensor(picture())[None]
    fast = fused(network)
    assert (has_batch_norm(network), has_batch_norm(fast)) == (True, False)
    before, after = (each.outputs(each.features(frames)) for each in (network, fast))
    torch.testing.assert_close(after, before, atol=1e-3, rtol=0)


def test_weights_come_from_a_file_or_are_refused(tmp_path):
    donor = timm.create_model("resnet18")
    torch.save(donor.state_dict(), tmp_path / "resnet.pth")
    backbone = detector("resnet18").network.backbone
    backbone.load_pretrained(tmp_path / "resnet.pth")
    assert torch.equal(backbone.cnn.layer4[1].conv1.weight, donor.layer4[1].conv1.weight)

    (tmp_path / "junk.pth").write_text("junk")
    other = Backbone(**backbone_settings("mobilenet_v2"))
    for weights in (tmp_path / "resnet.pth", tmp_path / "junk.pth", "no_such_tag"):
        with pytest.raises(InputError, match="weights=null for a random start"):
            other.load_pretrained(weights)


def test_frozen_parts_learn_nothing_and_the_rest_has_finite_gradients():
    network = detector("resnet18").network
    statistics = network.backbone.cnn.bn1.running_mean.clone()
    with torch.autocast("cpu"):
        maps = network.features(torch.tensor(picture())[None, :, :64].expand(2, -1, -1, -1))
        (network.outputs(maps).sum() + network.log_variances(maps).sum()).backward()
    assert torch.equal(network.backbone.cnn.bn1.running_mean, statistics)
    for name, parameter in network.named_parameters():
        if name.startswith(("backbone.cnn.conv1", "backbone.cnn.bn1", "backbone.cnn.layer1")):
            assert parameter.grad is None
        else:
            assert parameter.grad.isfinite().all(), name


def test_anchors_lie_on_their_cells():
    anchors = place_anchors(anchor_shapes([4, 16, 64], [1, 4]), [(2, 3), (1, 2)], (16, 20))
    assert anchors[:4].tolist() == [[4, 4, 4, 4], [4, 4, 8, 2], [4, 4, 8, 8], [4, 4, 16, 4]]
    centres = [[4, 4], [12, 4], [18, 4], [4, 12], [12, 12], [18, 12], [8, 8], [18, 8]]
    assert anchors[::4, :2].tolist() == centres


def test_offsets_are_torchvisions():
    torch.manual_seed(0)
    anchors, near = 20 * torch.rand(50, 4) + 5, 30 * torch.rand(50, 2)
    boxes = torch.cat([near, near + 1 + 20 * torch.rand(50, 2)], dim=1)
    corners = torch.cat([anchors[:, :2] + side * anchors[:, 2:] / 2 for side in (-1, 1)], dim=1)
    expected = BoxCoder((10, 10, 5, 5)).encode_single(boxes, corners)
    torch.testing.assert_close(encode(boxes, anchors), expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(decode(expected, anchors), boxes, atol=1e-4, rtol=1e-4)


def test_matching_gives_each_box_an_anchor_and_leaves_ignored_ones_out():
    anchors = torch.tensor([[x, 5.0, 10, 10] for x in (5, 6, 12, 30, 50, 70)])
    boxes = torch.tensor([[0.0, 0, 10, 10], [29, 4, 31, 6], [45, 0, 55, 10], [65, 0, 75, 10]])
    labels = torch.tensor([[1, 0, IGNORED, PADDING], [PADDING] * 4])
    targets = match(anchors, boxes.expand(2, -1, -1), labels, 0.5)
    assert targets.classes.tolist() == [[2, 2, 0, 1, IGNORED, 0], [0] * 6]
    assert torch.equal(targets.boxes[0, [0, 1, 3]], boxes[[0, 0, 1]])


ANCHORS = torch.tensor([[5.0, 5, 10, 10]] * 6)
TARGETS = Targets(
    torch.tensor([[1, 0, 0, 0, 0, IGNORED]]), torch.tensor([[[0.5, 0, 10.5, 10]] * 6])
)


def outputs_with(logits):
    outputs = torch.zeros(1, 6, 6)
    outputs[0, :, 5] = torch.tensor(logits)
    return outputs


def test_the_loss_takes_the_three_hardest_negatives():
    losses = multibox_loss(outputs_with([1.0, -3, 2, 0, -1, 9]), None, ANCHORS, TARGETS, 3)
    assert losses["label_loss"] == pytest.approx(
        sum(math.log1p(math.exp(x)) for x in (-1, 2, 0, -1))
    )
    assert losses["box_loss"] == pytest.approx(0.5**2 / 2)


def test_a_variance_attenuates_the_box_loss_and_cannot_hide_a_false_alarm():
    torch.manual_seed(0)
    log_variances = torch.zeros(1, 6, 6)
    log_variances[0, 0, 0], log_variances[0, 1, 5] = math.log(4), 8
    log_variances.requires_grad_()
    outputs = outputs_with([1.0, -5, 2, 0, -1, 9])
    losses = multibox_loss(outputs, log_variances, ANCHORS, TARGETS, 3)
    assert losses["box_loss"].item() == pytest.approx(0.5**2 / (2 * 4) + math.log(4) / 2)
    losses["label_loss"].backward()
    assert (log_variances.grad[0, :, 5] != 0).tolist() == [True] * 4 + [False] * 2


def test_a_batch_with_no_object_has_a_finite_loss():
    empty = Targets(torch.zeros(1, 6, dtype=torch.long), torch.zeros(1, 6, 4))
    losses = multibox_loss(outputs_with([0.0] * 6), torch.zeros(1, 6, 6), ANCHORS, empty, 3)
    assert losses["box_loss"] == 0
    assert 0 < losses["label_loss"] < 10

import pickle
from dataclasses import astuple
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from detectors import lively, lively_act, picture, texture

from vidoubt.boxes import box_iou
from vidoubt.boxes.merging import NMS
from vidoubt.errors import InputError
from vidoubt.models.action_observer import ActionObserver
from vidoubt.models.anchors import margins
from vidoubt.models.detector import Detector
from vidoubt.models.dropout import Dropout, dropout_at
from vidoubt.models.observer import Observer
from vidoubt.models.stream import Pass
from vidoubt.models.uncertainty import HeadDropout, Request, sample_variances

SAMPLES = 1500


@pytest.fixture(autouse=True)
def _no_gradients():
    with torch.no_grad():
        yield


def drawn(draws):
    chosen = draws.is_candidate.nonzero()[:, 0]
    return torch.cat([draws.offsets(chosen), draws.logits(chosen)], dim=2), chosen


def relative(outputs, network):
    """With logits relative to the background's, which is all that a score depends on."""
    offsets, logits = outputs.tensor_split([network.offsets], dim=-1)
    return torch.cat([offsets, logits - logits[..., :1]], dim=-1)


def head_samples(network, maps, request):
    plain = Pass(None, True, maps, network.outputs(maps)[0], None)
    return drawn(HeadDropout(network)(plain, request))


def both_ways(request, make=lively, **settings):
    """Samples from `HeadDropout`, the anchors that it chose, and samples of the whole heads."""
    network = make(**settings).network
    pictures = [torch.tensor(picture(seed))[None] for seed in range(network.frames)]
    maps = network.aggregate(list(map(network.features, pictures)))
    fast, chosen = head_samples(network, maps, request)
    with dropout_at(network, {"backbone", "temporal"}):
        plain = network.outputs([each.expand(request.samples, -1, -1, -1) for each in maps])
    return relative(fast, network), chosen, relative(plain, network)


@pytest.mark.parametrize(
    ("make", "dropout_channels"), [(lively, False), (lively, True), (lively_act, False)]
)
def test_sampling_the_heads_alone_has_the_plain_loops_distribution(make, dropout_channels):
    request = Request(0.01, SAMPLES, on_average=False)
    fast, chosen, plain = both_ways(request, make, dropout_channels=dropout_channels)
    varies = plain.std(0)[0] > 0
    fast, plain = fast[..., varies], plain[:, chosen][..., varies]
    assert len(chosen) > 100
    assert ((fast.mean(0) - plain.mean(0)) / plain.std(0)).abs().max() < 0.2
    assert (fast.std(0) / plain.std(0)).log().abs().max() < 0.15
    # An anchor's box and scores come from one mask, though they are computed apart.
    ours, expected = (
        torch.stack([e.T.corrcoef() for e in each.unbind(1)]) for each in (fast, plain)
    )
    assert torch.stack([ours[:, 0, -1], expected[:, 0, -1]]).corrcoef()[0, 1] > 0.4


def test_neighbouring_cells_share_the_features_that_are_dropped():
    network = lively().network
    network.heads[0].weight.fill_(0.1)
    maps = [each.fill_(1) for each in network.features(torch.tensor(picture())[None])]
    trials, _ = head_samples(network, maps, Request(1e-9, SAMPLES, False))
    cells = trials[:, : 8 * 12 * 6 : 6, 0].unflatten(1, (8, 12))
    # Six of a cell's nine places are its neighbour's too; the tiling repeats the other three.
    assert torch.corrcoef(cells[:, 4, 4:6].T)[0, 1] >= 6 / 9


@pytest.mark.parametrize("on_average", [False, True])
def test_no_anchor_that_reaches_the_threshold_is_left_out(on_average):
    _, chosen, plain = both_ways(Request(0.012, 40, on_average))
    scores = plain[..., 4:].softmax(2)[..., 1:]
    reached = (scores.mean(0) if on_average else scores.quantile(0.95, dim=0)).amax(1) >= 0.012
    assert reached.sum() > 20
    assert set(reached.nonzero()[:, 0].tolist()) <= set(chosen.tolist())
    assert len(chosen) < 0.7 * len(reached)


def test_learned_variances_are_sampled_as_they_are():
    torch.manual_seed(0)
    outputs = torch.tensor([[1.0, 2, 3, 4, 0, 0], [0, 0, 0, 0, 30, 0]])
    log_variances = torch.tensor([0.25, 1, 4, 9, 1, 3]).log().expand(2, -1)
    network = SimpleNamespace(offsets=4, log_variances=lambda _: log_variances[None])
    plain = Pass(None, True, None, outputs, None)
    trials, chosen = drawn(sample_variances(network, plain, Request(0.01, 4000, True)))
    assert chosen.tolist() == [0]
    assert trials[:, 0, :4].std(0).tolist() == pytest.approx([0.5, 1, 2, 3], rel=0.05)
    assert margins(trials[..., 4:]).var() == pytest.approx(4, rel=0.1)


@pytest.mark.parametrize("merge", ["anchor", "cluster"])
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
@pytest.mark.parametrize(
    "sampling",
    [{"dropout": "backbone"}, {"dropout": "spatial"}, {"dropout": "all"}, {"uncertainty": "data"}],
    ids=str,
)
def test_sampling_varies_and_leaves_the_plain_pass_alone(sampling, precision, merge):
    model = lively(train_dropout="all")
    settings = {"trials": 8, "precision": precision, "merge": merge, "cluster_iou": 0.5}
    observer = Observer(model, **settings, **sampling)
    first, second = observer(picture()), observer(picture())
    unsampled = Observer(model, uncertainty="none", precision=precision)(picture()).sampled
    assert len(unsampled)
    assert not unsampled.variance.any()
    for sight in (first, second):
        np.testing.assert_array_equal(sight.plain.scores, unsampled.scores)
        assert np.median(sight.sampled.variance) > 0
        assert np.isfinite(sight.sampled.entropy).all()
    assert first.sampled.scores[0] != second.sampled.scores[0]


def test_a_frame_with_nothing_in_reach_has_no_detections():
    model = lively()
    for head in model.network.heads:
        head.weight.zero_()
    for way in ({"merge": "anchor"}, {"merge": "cluster"}, {"uncertainty": "moments"}):
        sight = Observer(model, **way, suppression=NMS(score_floor=0.5))(picture())
        assert (len(sight.plain), sight.sampled.variance.shape) == (0, (0, 4))


@pytest.mark.parametrize("dropout_channels", [False, True])
def test_the_heads_covariance_is_that_of_the_plain_loop(dropout_channels):
    network = lively(dropout_channels=dropout_channels).network
    maps, chosen = network.features(torch.tensor(picture())[None]), torch.arange(5, 750, 37)
    with dropout_at(network, {"backbone"}):
        plain = network.outputs([each.expand(SAMPLES, -1, -1, -1) for each in maps])[:, chosen]
    expected = torch.stack([each.T.cov() for each in relative(plain, network).unbind(1)])
    errors = (HeadDropout(network).covariance(maps, chosen) - expected).abs()
    assert (errors.amax((1, 2)) < 0.15 * expected.amax((1, 2))).all()


def gentle(model):
    """As in a trained network, no single feature moves a logit far."""
    for head in model.network.heads:
        head.weight *= 0.1
        head.bias.view(-1, model.network.width)[:, model.network.offsets] -= 2
    return model


def test_one_pass_gives_the_uncertainty_of_many_samples():
    model = gentle(lively())
    one, many = (
        Observer(model, precision="32-true", **settings)(picture()).sampled
        for settings in ({"uncertainty": "moments"}, {"trials": SAMPLES})
    )
    assert_same_uncertainty(one, many)


def test_one_pass_serves_fused_action_detectors_too():
    models = [gentle(lively_act(stream=stream)) for stream in ("rgb", "flow")]
    one, many = (
        ActionObserver(*models, precision="32-true", **settings)(picture())
        for settings in ({"uncertainty": "moments"}, {"trials": SAMPLES})
    )
    assert_same_uncertainty(one.sampled, many.sampled)
    ratio = one.window.variance.sum(axis=2) / many.window.variance.sum(axis=2).clip(1e-9)
    assert np.median(ratio, axis=0) == pytest.approx([1] * 3, abs=0.1)


def assert_same_uncertainty(one, many):
    overlap = box_iou(one.boxes, many.boxes) * (one.labels[:, None] == many.labels)
    is_found = overlap.max(axis=1) > 0.95
    one, many = one[is_found], many[overlap.argmax(axis=1)[is_found]]
    assert len(one) > 20
    # Some are cut off by the frame's edge, which must hold their sides still.
    assert (one.boxes == 0).any()
    for ours, theirs in ((one.information, many.information), (one.variance, many.variance)):
        assert np.isclose(ours, theirs, rtol=0.15, atol=1e-9).mean() > 0.85


@pytest.mark.parametrize(
    ("whole_channels", "torchs"), [(False, torch.nn.Dropout), (True, torch.nn.Dropout2d)]
)
@pytest.mark.parametrize("spared", [None, [], [3, 0], [0, 1, 2, 3, 4]], ids=str)
def test_dropout_is_torchs_on_the_samples_that_are_not_spared(whole_channels, torchs, spared):
    layer = Dropout("spatial", rate=0.3, whole_channels=whole_channels)
    features, noisy = torch.randn(5, 8, 3, 4), [at for at in range(5) if at not in (spared or [])]
    expected = features.clone()
    torch.manual_seed(0)
    expected[noisy] = torchs(0.3)(features[noisy])
    torch.manual_seed(0)
    with dropout_at(layer, {"spatial"}, None if spared is None else torch.tensor(spared).long()):
        torch.testing.assert_close(layer(features), expected)
    with dropout_at(layer.train(), {"temporal"}):
        assert torch.equal(layer(features), features)


@pytest.mark.parametrize(
    "sampling",
    [{}, {"dropout": "all"}, {"uncertainty": "moments"}],
    ids=["heads", "all", "moments"],
)
@pytest.mark.parametrize(("make", "observer"), [(lively, Observer), (lively_act, ActionObserver)])
def test_a_dropout_rate_of_0_gives_the_plain_pass_and_no_uncertainty(make, observer, sampling):
    model, settings = make(dropout_rate=0, train_dropout="all"), {"precision": 32, "trials": 2}
    plain, found = (
        observer(model, **settings, **each)(picture()).sampled
        for each in ({"uncertainty": "none"}, sampling)
    )
    assert len(plain)
    np.testing.assert_allclose(found.scores, plain.scores, rtol=1e-3)
    assert max(found.variance.max(), found.information.max()) < 1e-6


def test_a_score_threshold_of_0_leaves_no_anchor_out():
    hopeless = torch.tensor([[50.0, -50]])
    assert Request(0, 40, on_average=True).candidates(hopeless, torch.zeros(1, 1)).all()


@pytest.fixture(params=["ssd", "fused act"])
def observer(request):
    """Makes an observer that samples within the CNN and before the heads."""
    if request.param == "ssd":
        return Observer(lively(train_dropout="all"), dropout="all", trials=2)
    return ActionObserver(lively_act(), lively_act(stream="flow"), dropout="apart", trials=2)


def watch(observe, video):
    torch.manual_seed(0)
    found = [observe(image).sampled for image in video]
    assert len(found[-1])
    return list(map(astuple, found))


def test_an_observer_takes_any_view_and_goes_on_alike_when_pickled(observer):
    video = [np.roll(texture(), 2 * time, axis=1) for time in range(4)]
    watch(observer, video[:2])
    copy = pickle.loads(pickle.dumps(observer))
    views = [
        video[0][..., ::-1].copy()[..., ::-1],
        np.broadcast_to(video[1], video[1].shape),  # Read-only.
        np.asfortranarray(video[2]),
        video[3].repeat(2, axis=0)[::2],
    ]
    np.testing.assert_equal(watch(copy, views), watch(observer, video))


def test_an_image_of_another_type_or_shape_is_refused(observer):
    for image in (picture() / 255, picture()[..., 0], picture().transpose(2, 0, 1)):
        with pytest.raises(InputError, match=r"uint8 of shape \(rows, columns, 3\)"):
            observer(image)


class OwnBackbone(torch.nn.Module):
    """Its batch norms cannot be fused, and it reads an attribute of its convolution."""

    def __init__(self, keeps_statistics):
        super().__init__()
        self.embed = torch.nn.Conv2d(3, 8, kernel_size=8, stride=8)
        self.norm = torch.nn.BatchNorm2d(8, track_running_stats=keeps_statistics)
        torch.nn.init.constant_(self.norm.bias, -1)

    def forward(self, images):
        return self.norm(self.embed(images).relu()) * self.embed.out_channels


@pytest.mark.parametrize("keeps_statistics", [True, False])
def test_an_own_backbone_gives_the_same_scores_in_an_observer(keeps_statistics):
    backbone = partial(OwnBackbone, keeps_statistics)
    model = Detector(classes=["car"], backbone=backbone, top_down=8).eval()
    outputs = model.network.outputs(model.network.features(torch.tensor(picture())[None]))
    found = Observer(model, suppression=NMS(score_floor=1e-4), precision=32)(picture()).plain
    assert found.scores[0] == pytest.approx(outputs[..., 4:].softmax(2)[..., 1].max().item(), 1e-4)


def test_uncertainty_that_was_not_trained_is_refused():
    model = lively(learn_variance=False)
    with pytest.raises(InputError, match="dropout=spatial cannot be sampled"):
        Observer(model, dropout="spatial")
    with pytest.raises(InputError, match="sample with uncertainty=model"):
        Observer(lively(train_dropout="all"), uncertainty="moments", dropout="all")
    with pytest.raises(InputError, match="learn_variance=true"):
        Observer(model, uncertainty="data")

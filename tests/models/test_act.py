import numpy as np
import pytest
import torch
from detectors import action_detector, detector, lively_act, picture, texture
from scipy.special import softmax

from vidoubt.boxes.merging import NMS
from vidoubt.data.footage.flow import FlowStack
from vidoubt.errors import InputError
from vidoubt.models.action_observer import ActionObserver, Meter
from vidoubt.models.anchors import decode, encode
from vidoubt.models.dropout import dropout_at
from vidoubt.models.multibox import PADDING, Targets, match, multibox_loss
from vidoubt.models.observer import Observer

VIDEO = [np.roll(texture(), 2 * time, axis=1) for time in range(5)]
EVERY_ANCHOR = NMS(score_floor=1e-12)


@pytest.fixture(autouse=True)
def _no_gradients():
    with torch.no_grad():
        yield


def whole_window(model, inputs, copies=1):
    """The outputs when all of a window's frames pass the unfolded network together."""
    window = torch.tensor(np.stack(inputs))[None].expand(copies, -1, -1, -1, -1)
    return model.network.outputs(model._maps(window))


def class_scores(outputs):
    return softmax(outputs[..., 12:].numpy(), axis=-1)[..., 1:]


def last_sight(*models, video=VIDEO, **settings):
    observer = ActionObserver(*models, precision="32-true", **settings)
    return list(map(observer, video))[-1]


def tame(**changes):
    """Its boxes keep their area, so that every anchor has a row."""
    model = lively_act(**changes)
    for head in model.network.heads:
        head.weight.view(6, model.network.width, -1, 3, 3)[:, :12] *= 0.01
    return model


@pytest.mark.parametrize("aggregator", ["conv", "mean", "lstm"])
def test_sliding_windows_equal_whole_ones_and_pass_each_frame_once(aggregator):
    model = tame(aggregator=aggregator)
    observer = ActionObserver(
        model, uncertainty="none", precision="32-true", suppression=EVERY_ANCHOR
    )
    seen = []
    backbone = observer._streams["rgb"].network.backbone
    backbone.register_forward_hook(lambda _, inputs, __: seen.append(len(inputs[0])))
    for _ in range(2):
        observer.restart()
        for end, frame in enumerate(VIDEO):
            expected = whole_window(model, [VIDEO[max(at, 0)] for at in range(end - 2, end + 1)])
            scores = observer(frame).window.scores
            np.testing.assert_allclose(scores, class_scores(expected[0]), rtol=1e-3)
    assert seen == [1] * 2 * len(VIDEO)


@pytest.mark.parametrize(("aggregator", "knows"), [("conv", True), ("lstm", True), ("mean", False)])
def test_only_the_mean_is_blind_to_the_order_of_frames(aggregator, knows):
    model = lively_act(aggregator=aggregator)
    forwards, backwards = (whole_window(model, VIDEO[:3][::step]) for step in (1, -1))
    assert torch.allclose(forwards, backwards, atol=1e-4) != knows


def test_key_frames_stand_in_for_their_neighbours():
    model = lively_act(frames=4)
    first, second = VIDEO[:2]
    expected = whole_window(model, [first, first, second, second])
    torch.testing.assert_close(whole_window(model, [first, second]), expected, atol=1e-4, rtol=0)


def test_spatial_dropout_spares_whole_training_windows():
    model = lively_act(spatial_share=0.5)
    batch = torch.tensor(np.stack(VIDEO[:2]))[None].expand(4, -1, -1, -1, -1)
    with dropout_at(model.network, {"spatial"}, model._spared(batch)):
        noisy = model._maps(batch)[0]
    is_clean = torch.isclose(noisy, model._maps(batch)[0], atol=1e-5).flatten(1).all(dim=1)
    assert is_clean.tolist() == [False, False, True, True]


def test_fusion_averages_the_scores_and_takes_the_rgb_boxes():
    rgb, flow = tame(), tame(stream="flow", aggregator="mean")
    settings = {"uncertainty": "none", "suppression": EVERY_ANCHOR}
    fused, *alone = (last_sight(*m, **settings).window for m in ([flow, rgb], [rgb], [flow]))
    np.testing.assert_allclose(fused.scores, (alone[0].scores + alone[1].scores) / 2, rtol=1e-5)
    np.testing.assert_array_equal(fused.boxes, alone[0].boxes)
    assert np.abs(fused.boxes - alone[1].boxes).max() > 0.01


@pytest.mark.parametrize(
    ("dropout", "seen"), [("spatial", 1), ("spatial", 5), ("temporal", 5), ("all", 2)]
)
def test_trials_have_the_spread_of_whole_windows_under_dropout(dropout, seen):
    torch.manual_seed(0)
    model, video = tame(), [each[:32, :32] for each in VIDEO[:seen]]
    settings = {"dropout": dropout, "trials": 400, "suppression": EVERY_ANCHOR}
    window = last_sight(model, video=video, **settings).window
    with dropout_at(model.network, model.PLACEMENTS[dropout]):
        outputs = whole_window(model, ([video[0]] * 2 + video)[-3:], copies=400)
    maps = model.network.features(torch.tensor(video[0])[None])
    boxes = decode(outputs[..., :12], model.network.anchors(maps, (32, 32))).clamp(0, 32)
    centres = boxes.unflatten(2, (3, 2, 2)).mean(dim=3)
    assert window.variance[..., :2].mean() == pytest.approx(float(centres.var(0).mean()), rel=0.1)
    entropy = torch.special.entr(outputs[..., 12:].softmax(2).mean(0)).sum(1)
    assert window.entropy.mean() == pytest.approx(float(entropy.mean()), rel=0.1)


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
@pytest.mark.parametrize("sampling", [{"dropout": "apart"}, {"uncertainty": "data"}], ids=str)
def test_sampling_leaves_the_hosts_tubelets_alone(sampling, precision):
    models = lively_act(), lively_act(stream="flow", aggregator="lstm")
    plain, sampled = (
        list(map(ActionObserver(*models, trials=4, precision=precision, **each), VIDEO))[-1]
        for each in ({"uncertainty": "none"}, sampling)
    )
    assert len(plain.window.boxes)
    np.testing.assert_array_equal(plain.window.scores, sampled.window.scores)
    assert not plain.sampled.variance.any()
    assert plain.sampled.information.max() < 1e-6 < np.median(sampled.sampled.information)
    assert np.median(sampled.window.variance) > 0
    assert (sampled.temporal is not None) == ("dropout" in sampling)


@pytest.mark.parametrize("dropout", ["temporal", "all"])
def test_a_window_with_nothing_in_it_has_no_tubelets(dropout):
    sight = last_sight(action_detector().eval(), dropout=dropout, trials=2)
    assert (sight.window.boxes.shape, len(sight.sampled)) == ((0, 3, 4), 0)


def test_a_spatial_trial_costs_a_pass_and_a_temporal_one_far_less():
    model, costs = lively_act(), {}
    for dropout in ("spatial", "temporal"):
        meter = Meter(ActionObserver(model, dropout=dropout, trials=20), trials=20)
        list(map(meter, VIDEO))
        costs[dropout] = meter.costs()
    products = []
    for layer in model.network.modules():
        if isinstance(layer, torch.nn.Conv2d):
            layer.register_forward_hook(
                lambda own, _, output: products.append(output.numel() * own.weight[0].numel())
            )
    whole_window(model, VIDEO[:1])
    for each in costs.values():
        assert each["gflops_once"] == pytest.approx(2 * sum(products) / 1e9)
        assert min(each["ms_once"], each["ms_trial"]) > 0
    assert costs["spatial"]["gflops_trial"] == pytest.approx(2 * sum(products) / 1e9)
    assert 0 < costs["temporal"]["gflops_trial"] < costs["spatial"]["gflops_trial"] / 20


def test_a_tubelet_is_matched_by_its_mean_overlap():
    anchors = torch.tensor([[5.0, 5, 10, 10], [5, 5, 10, 8], [25, 5, 10, 10]])
    # The first anchor overlaps its frames by 1, 1 and 0; the second by 0.8, 0.8 and 0.
    boxes = torch.tensor([[[0.0, 0, 10, 10, 0, 0, 10, 10, 20, 0, 30, 10], [0] * 12]])
    labels = torch.tensor([[1, PADDING]])
    assert match(anchors, boxes, labels, 0.5).classes.tolist() == [[2, 2, 0]]
    assert match(anchors, boxes, labels, 0.6).classes.tolist() == [[2, 0, 0]]
    torch.testing.assert_close(decode(encode(boxes[0, 0], anchors[1]), anchors[1]), boxes[0, 0])


def test_a_still_tubelet_has_the_loss_of_its_box():
    anchors, box = torch.tensor([[5.0, 5, 10, 10]]), torch.tensor([[[1.0, 0, 12, 9]]])
    once, six_times = (
        multibox_loss(
            torch.zeros(1, 1, 4 * frames + 3),
            None,
            anchors,
            Targets(torch.tensor([[1]]), box.repeat(1, 1, frames)),
            3,
        )
        for frames in (1, 6)
    )
    assert once["box_loss"] > 0
    torch.testing.assert_close(six_times, once)


def test_flow_points_forwards_and_stacks_the_latest_five_steps():
    stack, shifts = FlowStack(), [(0, 0), (0, 2), (-1, 2), (-1, 2)]
    flows = [stack.update(np.roll(texture(), shift, axis=(0, 1))) for shift in shifts][-1]
    pixels = (np.median(flows, axis=(0, 1)).reshape(5, 3) - 128) / 16
    np.testing.assert_allclose(
        pixels, [[0] * 3, [0] * 3, [2, 0, 2], [0, -1, 1], [0] * 3], atol=0.15
    )
    np.testing.assert_array_equal(stack.update(texture(), picture(7))[..., -3:], picture(7))


def test_pretrained_weights_see_five_equal_flows_as_one_picture(tmp_path):
    rgb, flow = (lively_act(stream=stream).network.backbone for stream in ("rgb", "flow"))
    torch.save(rgb.cnn.state_dict(), tmp_path / "weights.pt")
    flow.load_pretrained(tmp_path / "weights.pt")
    frames = torch.tensor(picture())[None]
    torch.testing.assert_close(flow(frames.repeat(1, 1, 1, 5)), rgb(frames), atol=1e-3, rtol=0)


def test_misuse_is_refused():
    rgb = action_detector(train_dropout="temporal").eval()
    with pytest.raises(InputError, match="dropout=spatial cannot be sampled"):
        ActionObserver(rgb, dropout="apart")
    with pytest.raises(InputError, match="an rgb and a flow one"):
        ActionObserver(rgb, rgb)
    with pytest.raises(InputError, match="the same frames, not 3 and 4"):
        ActionObserver(rgb, action_detector(stream="flow", frames=4))
    with pytest.raises(InputError, match="use ActionObserver"):
        Observer(rgb, uncertainty="none")
    with pytest.raises(InputError, match="Use Observer"):
        ActionObserver(detector())
    with pytest.raises(InputError, match="restart"):
        last_sight(rgb, video=[picture(), picture(size=(64, 64))])
    with pytest.raises(InputError, match="at least 16 pixels"):
        FlowStack().update(picture(size=(8, 64)))

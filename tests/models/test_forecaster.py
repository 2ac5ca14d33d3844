from copy import deepcopy
from importlib.resources import files

import pytest
import torch
import yaml
from detectors import forecaster
from samples import CLASSES, label_video

from vidoubt.errors import InputError
from vidoubt.models.convlstm import Cell, motion_cues, moved_logits, neighbours
from vidoubt.models.forecaster import Forecaster
from vidoubt.models.gates import State, open_gates

# An odd size, which the lower levels cannot halve evenly.
FRAMES = torch.from_numpy(label_video(10, size=(13, 19)))[None]


@pytest.mark.parametrize("is_training", [False, True])
@torch.no_grad()
def test_a_cell_on_one_pixel_is_an_lstm_cell(is_training):
    cell, reference = Cell(3, 5), torch.nn.LSTMCell(3, 5)
    as_torch = torch.arange(20).view(4, 5)[[0, 1, 3, 2]].flatten()
    weights = cell.gates.weight[as_torch, :, 1, 1]
    reference.weight_ih[:], reference.weight_hh[:] = weights[:, :3], weights[:, 3:]
    reference.bias_ih[:] = cell.gates.bias[as_torch]
    reference.bias_hh[:] = torch.tensor([0.0, 1, 0, 0]).repeat_interleave(5)
    inputs, hidden, memory = torch.randn(2, 3), torch.randn(2, 5), torch.randn(2, 5)
    state = State(hidden[..., None, None], memory[..., None, None])
    with torch.set_grad_enabled(is_training):
        ours = cell(inputs[..., None, None], state)
    torch.testing.assert_close(
        [each[..., 0, 0] for each in ours], reference(inputs, (hidden, memory))
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_inference_keeps_the_cell_state_exact_whatever_the_gates(dtype):
    torch.manual_seed(0)
    gates, cell = (5 * torch.randn(2, 4 * 7, 13, 19)).to(dtype), torch.randn(2, 7, 13, 19)
    gates[0, :, 0, :4] = torch.tensor([1e4, -torch.inf, torch.inf, torch.nan])
    exact = open_gates(gates.double(), cell.double())
    with torch.no_grad():
        ours = open_gates(gates, cell)
    torch.testing.assert_close(ours.cell, exact.cell.float(), atol=2e-6, rtol=0, equal_nan=True)
    torch.testing.assert_close(ours.hidden, exact.hidden.to(dtype), equal_nan=True)


@pytest.mark.parametrize(("precision", "error"), [("32-true", 1e-6), ("bf16-mixed", 5e-3)])
def test_the_copy_for_inference_forecasts_alike_and_leaves_the_model_alone(precision, error):
    model = forecaster()
    expected = model.forecast(FRAMES)
    fast = model.for_inference(accelerator="cpu", precision=precision)
    torch.testing.assert_close(fast.forecast(FRAMES), expected, atol=error, rtol=0)
    assert torch.equal(deepcopy(fast).forecast(FRAMES).probs, fast.forecast(FRAMES).probs)
    assert fast.forecast(FRAMES[..., :7]).probs.shape == (1, CLASSES, 13, 7)
    assert all(each.requires_grad and each.dtype == torch.float32 for each in model.parameters())


def test_states_pass_from_encoder_to_forecaster_to_the_next_block():
    model, calls = forecaster(), [[], [], []]
    for level, log in enumerate(calls):
        for half in (model.network.encoder, model.network.forecaster):
            half[level].register_forward_hook(
                lambda _, args, out, log=log: log.append((args[1], out))
            )
    model.forecast(FRAMES)
    for log in calls:
        given, made = zip(*log, strict=True)
        assert len(log) == 20
        assert given[0] is None
        assert all(state is earlier for state, earlier in zip(given[1:], made, strict=False))


@pytest.mark.parametrize(
    ("reference", "pairs"),
    [("first", [(0, j) for j in range(1, 10)]), ("last", [(9, 9 - j) for j in range(1, 10)])],
)
def test_stability_follows_equation_9(reference, pairs):
    model, means = forecaster(), []
    last_cell = model.network.forecaster[0]
    last_cell.register_forward_hook(lambda _, __, state: means.append(state.cell[0].mean(0)))
    stability = model.forecast(FRAMES, horizon=2, reference=reference).stability[0]
    torch.testing.assert_close(
        stability, torch.stack([(means[a] - means[b]).abs() for a, b in pairs])
    )
    assert stability.shape == (9, 13, 19)


def test_a_longer_horizon_feeds_forecasts_back():
    model = forecaster()
    guess = model.forecast(FRAMES).probs.argmax(1, keepdim=True).to(torch.uint8)
    by_hand = model.forecast(torch.cat([FRAMES, guess], dim=1)).probs
    torch.testing.assert_close(model.forecast(FRAMES, horizon=2).probs, by_hand)


@pytest.mark.parametrize(
    ("dropout", "dropped"),
    [
        ("none", []),
        ("encoder", ["encoder"]),
        ("forecaster", ["forecaster"]),
        ("all", ["encoder", "forecaster"]),
    ],
)
def test_dropout_is_sampled_where_it_is_placed(dropout, dropped):
    model, zeros = forecaster(), {}
    for half in ("encoder", "forecaster"):
        getattr(model.network, half)[0].register_forward_pre_hook(
            lambda _, args, half=half: zeros.update({half: (args[0] == 0).float().mean()})
        )
    model.forecast(FRAMES, dropout=dropout)
    assert [half for half, share in zeros.items() if share > 0.1] == dropped


def test_trials_are_averaged():
    model = forecaster()
    torch.manual_seed(1)
    first, second = (model.forecast(FRAMES, dropout="all").probs for _ in range(2))
    torch.manual_seed(1)
    both = model.forecast(FRAMES, dropout="all", trials=2).probs
    torch.testing.assert_close(both, (first + second) / 2)
    assert not torch.allclose(first, second)


def test_sampling_where_it_was_not_trained_is_refused():
    with pytest.raises(InputError, match="train_dropout=encoder"):
        forecaster(train_dropout="encoder").forecast(FRAMES, dropout="all")


def test_the_offset_that_explains_motion_also_continues_it():
    earlier, latest, following = FRAMES[0, :3, None]
    offset = motion_cues(latest, neighbours(earlier, (1, 2))).sum(dim=(0, 2, 3)).argmax()
    certain = 100.0 * (torch.arange(15) == offset)[None, :, None, None].expand(1, 15, 13, 19)
    moved = moved_logits(certain, neighbours(latest, (1, 2)), CLASSES).argmax(1)
    assert torch.equal(moved[..., :-1], following[..., :-1].long())


def test_the_papers_size_has_five_cells_and_64_features_in_the_last():
    paper = yaml.safe_load((files("vidoubt.conf") / "model/paper.yaml").read_text())
    model = forecaster(features=paper["features"], reach=paper["reach"])
    assert (len(model.network.forecaster), model.network.forecaster[0].features) == (5, 64)
    torch.testing.assert_close(model.forecast(FRAMES).probs.sum(1), torch.ones(1, 13, 19))


@pytest.mark.parametrize("content", [b"", b"not a checkpoint", {"state_dict": {}}, {"x": print}])
def test_a_foreign_checkpoint_is_refused(tmp_path, content):
    path = tmp_path / "other.ckpt"
    path.write_bytes(content) if isinstance(content, bytes) else torch.save(content, path)
    with pytest.raises(InputError, match=r"other\.ckpt"):
        Forecaster.load(path)

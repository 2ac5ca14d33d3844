"""Timing several ways of taking one step against the plain way."""

from statistics import median

import torch

from vidoubt.models.detector import Detector
from vidoubt.models.hardware import pick_memory_format

PLAIN = "plain"


def race(title, steps, rounds, clock):
    """Prints the median time of each of `steps`, taken in turn after one round to warm up.

    Returns their results, round by round.
    """
    seconds, results = ({name: [] for name in steps} for _ in range(2))
    for _ in range(1 + rounds):
        for name, step in steps.items():
            start = clock()
            results[name].append(step())
            seconds[name].append(clock() - start)
    ms = {name: 1000 * median(each[1:]) for name, each in seconds.items()}
    print(title)
    for name, own in ms.items():
        print(f"  {name:18}{own:8.1f} ms{1000 / own:8.2f} a second{ms[PLAIN] / own:7.2f}x")
    return results


def training_step(model, batch, precision, is_plain=False):
    """What Lightning does with a batch. AdamW is fused on every side."""
    if not is_plain and isinstance(model, Detector):  # As its `setup` does.
        model.network.to(memory_format=pick_memory_format(model.device))
    model.log = model.log_dict = lambda *_, **__: None
    learning = [each for each in model.parameters() if each.requires_grad]
    optimizer = torch.optim.AdamW(learning, lr=1e-4, fused=True)

    def step():
        optimizer.zero_grad()
        with torch.autocast(model.device.type, torch.bfloat16, enabled=precision == "bf16-mixed"):
            loss = model.training_step(batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(learning, 1.0)
        optimizer.step()
        return loss.item()

    return step

from pathlib import Path

import pytest
import torch
from samples import drifting_logits

from vidoubt.data.records import Prediction
from vidoubt.studies.segment_quality.measure import Run, measure_runs

STATUS = Path("/proc/self/status")


def resident_megabytes():
    (line,) = (line for line in STATUS.read_text().splitlines() if line.startswith("VmRSS"))
    return int(line.split()[1]) / 1024


@pytest.mark.skipif(not STATUS.exists(), reason="reads Linux's process status")
def test_memory_stays_flat_along_a_video(tmp_path):
    logits = torch.tensor(drifting_logits(1)[0], dtype=torch.float32)
    logits = torch.nn.functional.interpolate(logits[None], (256, 512))[0]
    truth, sizes = logits.argmax(0).byte().numpy(), []

    def predictions():
        for _ in range(100):
            sizes.append(resident_megabytes())
            heatmaps = {f"C{j}": each for j, each in enumerate(torch.ones(9, 256, 512).numpy())}
            yield Prediction(logits.softmax(0).numpy(), truth, "frame", heatmaps)

    measure_runs(tmp_path, [Run("v", range(100), predictions())], classes="abcd", keep_all=False)
    # Keeping each frame's tensors would add over 500 MB.
    assert max(sizes[80:]) - max(sizes[10:20]) < 60

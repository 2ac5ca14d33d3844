import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

# Test files run side by side.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# With torch and Lightning loaded, each full collection has a million objects to visit.
gc.set_threshold(100_000)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Real data and outside answers, which are kept beside the checkout and never in it."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("no real data beside the checkout")
    return folder

"""`vidoubt review`: rank the frames of a folder that has no labels."""

from argparse import ArgumentParser
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

_PRINTED = 10


def run_review(words: Sequence[str]) -> None:
    parser = ArgumentParser(
        "vidoubt review", description="Rank frames by the false segments expected in them."
    )
    parser.add_argument("model", type=Path, help="the meta_model.npz of a job")
    parser.add_argument("folder", type=Path, help="softmax files: .npy, or MetaSeg's .hdf5")
    parser.add_argument("--out", type=Path, help="a new folder (default: outputs/review/<time>)")
    parser.add_argument("--pictures", type=int, default=20, help="frames to draw (default: 20)")
    given = parser.parse_args(words)
    if given.pictures < 0:
        parser.error("--pictures must be 0 or more")
    out = given.out or Path(f"outputs/review/{datetime.now():%Y-%m-%d_%H-%M-%S_%f}")

    from vidoubt.monitor.review import review

    ranked = review(given.model.expanduser(), given.folder, out.expanduser(), given.pictures)
    print(ranked.drop(columns="file").head(_PRINTED).round(2).to_string(index=False))
    print(f"Review of {len(ranked)} frames: {out.expanduser().resolve()}")

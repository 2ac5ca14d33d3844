"""Small data sets in the layouts that the readers take."""

import re
from importlib.resources import files

import h5py
import numpy as np
import yaml
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.special import softmax

from vidoubt.scores.resampling import Jackknife
from vidoubt.studies.building import build

CLASSES = 4
SIZE = (24, 32)


def preset(name):
    return yaml.safe_load((files("vidoubt.conf") / "data" / f"{name}.yaml").read_text())


def read(name, root, **settings):
    """The data set that `data=<name>` gives."""
    return build(preset(name) | {"root": str(root)} | settings)


def built(cache, stage):
    """The entries that a stage has begun. It takes the function, so that a rename is noticed."""
    return list((cache / stage.__name__).glob("*/"))


def save_png(path, ids):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.asarray(ids, dtype=np.uint8)).save(path)


def drifting_logits(frames, seed=0, size=SIZE):
    """Smooth blobs that move one column a frame, as (frame, class, row, col)."""
    rng = np.random.default_rng(seed)
    strip = gaussian_filter(rng.normal(size=(CLASSES, size[0], size[1] + frames)), (0, 2.5, 2.5))
    return np.stack([20 * strip[..., at : at + size[1]] for at in range(frames)])


def label_video(frames, seed=0, size=SIZE):
    return drifting_logits(frames, seed, size).argmax(axis=1).astype(np.uint8)


def write_label_folder(root, videos=3, frames=14):
    for video in range(videos):
        for number, labels in enumerate(label_video(frames, seed=video)):
            save_png(root / f"clip{video}" / f"frame_{number}.png", labels)
    return root


def softmax_video(frames, seed=0):
    """A network that sees the truth through noise, and so invents segments."""
    truth = drifting_logits(frames, seed)
    noise = np.stack([drifting_logits(1, [seed, at, 1])[0] for at in range(frames)])
    return softmax(truth + noise, axis=1).astype(np.float32), truth.argmax(axis=1).astype(np.uint8)


def write_metaseg_frame(path, probs, truth, picture=None, key="file_names"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file["probabilities"], file["ground_truths"] = probs, truth[None]
        if picture:
            file[key] = [picture.encode()]


def write_metaseg(root, frames=45, seed=0):
    for number, (probs, truth) in enumerate(zip(*softmax_video(frames, seed), strict=True)):
        write_metaseg_frame(root / f"probs_{number}.hdf5", probs.transpose(1, 2, 0), truth)
    return root


def write_npy(root, frames=45, seed=0):
    for number, (probs, truth) in enumerate(zip(*softmax_video(frames, seed), strict=True)):
        save_png(root / f"{number}.png", truth)
        np.save(root / f"{number}.npy", probs)
    return root


def experiments(study):
    def study_of(preset):
        named = re.search(r"/study: (\w+)", preset.read_text())
        return named[1] if named else "segment_quality"

    presets = (files("vidoubt.conf") / "experiment").iterdir()
    return sorted(each.stem for each in presets if study_of(each) == study)


def frame_weights(frames):
    """The weight of each frame in each jackknife sample."""
    jackknife = Jackknife.of(frames)
    return jackknife.weights[1:, jackknife.unit_of]

"""The segment-quality study on forecasts: validation scores, and a user's own parts."""

import json

import numpy as np
import pytest
import torch
from sklearn.metrics import jaccard_score

from vidoubt.data.archive import open_archive
from vidoubt.data.labels import fingerprint
from vidoubt.meta.fitted import FittedModel
from vidoubt.models.forecaster import Forecaster
from vidoubt.store.formats import read_record

SMOKE = "debug=smoke meta=linear data.size=[48,64] baselines=[] horizon=2"


def stages(run, cache):
    """Each cache entry that the job used, by its stage."""
    assert not run.error
    served = json.loads((run.folder / "provenance.json").read_bytes())["stages"]
    return {place.split("/")[0]: cache / place for place in served}


def validation_videos(used):
    with open_archive(used["prepare_labels"] / "labels.h5") as (data, _):
        return [np.stack(list(map(each.read, each.numbers))) for each in data.videos["validation"]]


def test_every_score_is_also_computed_on_validation_data(vidoubt, cache):
    run = vidoubt(SMOKE)
    used, metrics = stages(run, cache), read_record(run.folder / "metrics.json")
    tested = {name for name in metrics if not name.startswith("val_")}
    assert {f"val_{name}" for name in tested} == metrics.keys() - tested
    assert metrics["val_sigma"] != metrics["sigma"]

    network = Forecaster.load(used["train_forecaster"] / "strong.ckpt").for_inference()
    videos = validation_videos(used)
    clips = np.stack([each[at : at + 12] for each in videos for at in range(len(each) - 11)])
    forecasts = [network.forecast(torch.tensor(clip[None, :10]), horizon=2) for clip in clips]
    labels = np.concatenate([each.probs.argmax(dim=1) for each in forecasts])
    for name, predicted in {"val_miou": labels, "val_miou_copy_last": clips[:, 9]}.items():
        expected = jaccard_score(clips[:, 11].ravel(), predicted.ravel(), average="macro")
        assert metrics[name] == pytest.approx(expected)

    checkpoint = torch.load(used["train_forecaster"] / "strong.ckpt")
    checkpoint["hyper_parameters"]["trained_on"] = list(map(fingerprint, np.concatenate(videos)))
    torch.save(checkpoint, "seen.ckpt")
    scores = vidoubt(f"{SMOKE} checkpoint=seen.ckpt").results
    assert set(metrics) - set(scores) >= {"val_miou", "val_miou_copy_last"}


class Newness:
    def __call__(self, frame):
        labels, ids = frame.probs.argmax(axis=0), frame.segments.ids
        is_new = (labels != frame.seen[-1]) * frame.heatmaps["C9"]
        return {"newness": np.bincount(ids.ravel(), is_new.ravel())}


def test_own_features_rerun_only_the_stages_from_measuring_on(vidoubt, cache):
    plain = stages(vidoubt(SMOKE), cache)
    run = vidoubt(f"{SMOKE} features._target_={__name__}.Newness")
    rerun = {name for name, entry in stages(run, cache).items() if entry != plain.get(name)}
    assert rerun == {"check_features", "measure_forecasts", "fit_meta", "fit_final_model"}
    assert FittedModel.load(run.folder / "meta_model.npz").features[-2:] == ["held_4", "newness"]

"""Stages that look at a user's checkpoint. Being cached, they spare a finished job torch."""

from pathlib import Path

from vidoubt.data.archive import open_archive
from vidoubt.data.classes import UNNAMED
from vidoubt.data.labels import fingerprint
from vidoubt.errors import InputError
from vidoubt.models.forecaster import Forecaster
from vidoubt.store.formats import write_record
from vidoubt.studies.leaks import refuse_seen


def describe_checkpoint(folder: Path, *, checkpoint: Path, classes: list[str]) -> None:
    model = Forecaster.load(checkpoint)
    learned = list(model.merge.sources)
    are_named = not any(names[0].startswith(UNNAMED) for names in (learned, classes))
    if len(learned) != len(classes) or (are_named and learned != classes):
        raise InputError(
            f"checkpoint {checkpoint} was trained on the classes {learned}, "
            f"but data.classes are {classes}."
        )
    about = {"context": model.context, "train_dropout": model.train_dropout}
    write_record(folder / "model.json", about)


def check_unseen(folder: Path, *, checkpoint: Path, labels: Path) -> None:
    model = Forecaster.load(checkpoint)
    with open_archive(labels, model.merge) as (data, _):
        for video in data.videos["held_out"]:
            prints = (fingerprint(video.read(number)) for number in video.numbers)
            refuse_seen(f"checkpoint {checkpoint}", model.trained_on, video.name, prints)

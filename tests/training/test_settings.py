"""A `Training`'s callbacks and cache key."""

import pytest
from detectors import preset

from vidoubt.errors import InputError
from vidoubt.store.cache import StageCache
from vidoubt.studies.training import Training


def training(callbacks):
    rest = {"optimizer": {}, "scheduler": {}, "ranks": 1, "seed": 0, "init_from": None}
    return Training(arguments={}, sampling={}, callbacks=callbacks, **rest)


def built(node):
    (callback,) = training({"it": node}).trainer_arguments("miou")["callbacks"]
    return callback


@pytest.mark.parametrize("name", ["early_stopping", "model_checkpoint"])
def test_the_mode_follows_the_monitor_unless_it_is_given(name):
    node = preset(f"callbacks/{name}")[name]
    modes = {each: built(node | {"monitor": each}).mode for each in ("auto", "loss", "box_loss")}
    assert modes == {"auto": "max", "loss": "min", "box_loss": "min"}
    assert built(node | {"monitor": "loss", "mode": "max"}).mode == "max"
    assert built({"_target_": node["_target_"], "monitor": "auto"}).mode == "max"
    with pytest.raises(InputError, match=r"Give callbacks\.it\.mode="):
        built(node | {"monitor": "sharpness"})


def stage(folder, *, training):
    (folder / "done").touch()


def test_a_callbacks_settings_are_in_the_key_but_not_its_files(tmp_path):
    def entry(path):
        node = {"_target_": "logging.FileHandler", "filename": str(path)}
        return StageCache(tmp_path / "cache").run(stage, training=training({"log": node}))

    first = entry(notes := tmp_path / "notes.txt")
    notes.write_text("trained", "utf-8")
    assert entry(notes) == first != entry(tmp_path / "other.txt")

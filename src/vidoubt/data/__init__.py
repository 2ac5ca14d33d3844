"""Datasets: what a reader returns, our own readers, and the scene generator.

A reader is any function that `data._target_` names. It is called with the other keys of `data`,
and returns a `LabelSet`, a `SoftmaxSet` or a `CameraSet`.
"""

# Every stage's cache key and every launch include these imports, so add no reader to them.
from vidoubt.data.footage.records import CameraSet, CameraVideo
from vidoubt.data.records import LabelSet, Prediction, SoftmaxSet, Video

__all__ = ["CameraSet", "CameraVideo", "LabelSet", "Prediction", "SoftmaxSet", "Video"]

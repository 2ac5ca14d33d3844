"""Stage: look at an action detector's checkpoint."""

from pathlib import Path

from vidoubt.models.action_detector import ActionDetector
from vidoubt.studies.feedback.given import write_description


def describe_action_detector(folder: Path, *, checkpoint: Path) -> None:
    write_description(folder, ActionDetector.load(checkpoint))

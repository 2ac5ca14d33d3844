"""Overlap and tracking of boxes."""

from vidoubt.boxes.geometry import box_iou
from vidoubt.boxes.sort import Sort

__all__ = ["Sort", "box_iou"]

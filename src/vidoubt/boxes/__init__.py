"""Overlap and tracking of boxes, and linking of tubelets."""

from vidoubt.boxes.geometry import box_iou
from vidoubt.boxes.sort import Sort

__all__ = ["Sort", "box_iou"]

"""The metrics' definitions, stated a segment at a time with no thought for speed."""

import numpy as np
from scipy import ndimage
from scipy.special import xlogy

NEIGHBOURS = np.ones((3, 3), bool)


def components(labels):
    """A mask for each 8-connected component, in order of first pixel."""
    masks = []
    for label in np.unique(labels):
        numbered, count = ndimage.label(labels == label, NEIGHBOURS)
        masks += [numbered == number for number in range(1, count + 1)]
    return sorted(masks, key=np.argmax)


def describe(mask, probs, heatmaps):
    probs = probs.astype(np.float64)
    inner = ndimage.binary_erosion(mask, NEIGHBOURS, border_value=True)
    outer = mask & ~inner
    s_rel, s_rel_in = mask.sum() / max(outer.sum(), 1), inner.sum() / max(outer.sum(), 1)

    def five_means(name, heatmap):
        whole, inside, edge = (heatmap[m].mean() if m.any() else 0 for m in (mask, inner, outer))
        return {
            name: whole,
            f"{name}_in": inside,
            f"{name}_bd": edge,
            f"{name}_rel": whole * s_rel,
            f"{name}_rel_in": inside * s_rel_in,
        }

    second, best = np.sort(probs, axis=0)[-2:]
    row = {"label": probs.argmax(axis=0)[mask][0]}
    row |= {"S": mask.sum(), "S_in": inner.sum(), "S_bd": outer.sum()}
    row |= {"S_rel": s_rel, "S_rel_in": s_rel_in}
    row["center_row"], row["center_col"] = np.argwhere(mask).mean(axis=0)
    row |= five_means("E", -xlogy(probs, probs).sum(axis=0) / np.log(len(probs)))
    row |= five_means("V", 1 - best)
    row |= five_means("M", 1 - best + second)
    row |= {f"P{label}": plane[mask].mean() for label, plane in enumerate(probs)}
    for name, heatmap in heatmaps.items():
        row |= five_means(name, heatmap)
    return row


def adjusted_iou(mask, labels, target):
    label = labels[mask][0]
    labelled = mask & (target != 255)
    if not labelled.any():
        return np.nan
    numbered, _ = ndimage.label(target == label, NEIGHBOURS)
    met = np.isin(numbered, numbered[mask]) & (target == label)
    return (mask & met).sum() / (labelled.sum() + (met & (labels != label)).sum())


def as_columns(rows):
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def measure_plainly(probs, heatmaps, target):
    labels = probs.argmax(axis=0)
    masks = components(labels)
    rows = [describe(m, probs, heatmaps) | {"iou": adjusted_iou(m, labels, target)} for m in masks]
    return np.argmax(masks, axis=0), as_columns(rows)

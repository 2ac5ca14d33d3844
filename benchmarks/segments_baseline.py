"""The same columns as `measure`, from vectorised NumPy and connected-components-3d."""

import cc3d
import numpy as np

TINY = np.float32(1e-30)


def measure_with_numpy(probs, heatmaps, target, *, classify):
    labels, best, second, p_log_p = classify(probs)
    entropy = p_log_p / np.float32(-np.log(len(probs)))
    dispersions = {"E": entropy, "V": 1 - best, "M": 1 - best + second}
    ids, count = _components(labels)
    part = 2 * ids + _interior(labels).ravel()

    def split_sums(image):
        return np.bincount(part, image, 2 * count).reshape(count, 2).T

    boundary, interior = split_sums(None)
    size = boundary + interior
    size_rel, size_rel_in = size / np.maximum(boundary, 1), interior / np.maximum(boundary, 1)
    columns = {"label": np.empty(count, int), "S": size, "S_in": interior, "S_bd": boundary}
    columns |= {"S_rel": size_rel, "S_rel_in": size_rel_in}
    columns["label"][ids] = labels.ravel()

    rows, cols = np.indices(labels.shape, float)
    planes = {"center_row": rows, "center_col": cols} | {f"P{c}": p for c, p in enumerate(probs)}
    for name, plane in planes.items():
        columns[name] = np.bincount(ids, plane.ravel()) / size
    for name, heatmap in (dispersions | heatmaps).items():
        outer, inner = split_sums(heatmap.ravel())
        mean, mean_in = (outer + inner) / size, inner / np.maximum(interior, 1)
        columns[name], columns[f"{name}_in"] = mean, mean_in
        columns[f"{name}_bd"] = outer / np.maximum(boundary, 1)
        columns[f"{name}_rel"], columns[f"{name}_rel_in"] = mean * size_rel, mean_in * size_rel_in
    columns["iou"] = _adjusted_iou(labels.ravel(), ids, count, target)
    return ids.reshape(labels.shape), columns


def classify_plainly(probs):
    """With NumPy's own reductions over the class axis, as one would first write it."""
    labels = probs.argmax(axis=0).astype(np.uint8)
    second, best = np.partition(probs, -2, axis=0)[-2:]
    return labels, best, second, (probs * np.log(probs + TINY)).sum(axis=0)


def classify_by_plane(probs):
    """With running maxima, a class at a time: the fastest way that we found in NumPy."""
    labels = np.zeros(probs.shape[1:], np.uint8)
    best, second, p_log_p = np.zeros((3, *labels.shape), np.float32)
    for label, plane in enumerate(probs):
        np.maximum(labels, (plane > best) * np.uint8(label), out=labels)
        np.maximum(second, np.minimum(plane, best), out=second)
        np.maximum(best, plane, out=best)
        p_log_p += plane * np.log(plane + TINY)
    return labels, best, second, p_log_p


def _components(labels):
    # cc3d takes 0 for background.
    ids, count = cc3d.connected_components(labels + np.uint16(1), connectivity=8, return_N=True)
    return ids.ravel().astype(np.intp) - 1, count


def _interior(labels):
    height, width = labels.shape
    padded = np.pad(labels, 1, mode="edge")
    interior = np.ones(labels.shape, bool)
    for down, right in np.ndindex(3, 3):
        interior &= padded[down : down + height, right : right + width] == labels
    return interior


def _adjusted_iou(labels, ids, count, target):
    true_ids, true_count = _components(target)
    correct = labels == target.ravel()
    labelled = np.bincount(ids, target.ravel() != 255)
    missed = np.bincount(true_ids, ~correct)
    pairs = (ids * true_count + true_ids)[correct]
    pairs = np.unique(pairs[np.diff(pairs, prepend=-1) != 0])
    union = labelled + np.bincount(pairs // true_count, missed[pairs % true_count], count)
    with np.errstate(invalid="ignore"):
        return np.bincount(ids, correct) / union

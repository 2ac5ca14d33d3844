"""ACT's post-processing, stated slowly with lists. A tubelet is (score, [box, ...])."""

from statistics import fmean


def iou(a, b):
    width, height = (max(0, min(a[i + 2], b[i + 2]) - max(a[i], b[i])) for i in (0, 1))
    areas = sum((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b))
    return width * height / (areas - width * height)


def mean_iou(a, b):
    return fmean(iou(*pair) for pair in zip(a, b, strict=True))


def tube_iou(a, b):
    """Of two {frame: box}."""
    return sum(iou(a[frame], b[frame]) for frame in a.keys() & b.keys()) / len(a | b)


def nms(items, max_iou, overlap=mean_iou):
    kept, rest = [], sorted(items, key=lambda item: -item[0])
    while rest:
        kept.append(rest[0])
        rest = [item for item in rest[1:] if overlap(item[1], rest[0][1]) <= max_iou]
    return kept


def frame_path(windows, classes, floor):
    """Sorted (frame, label, score, *box). A window is a list of (scores, [box, ...])."""
    rows = []
    for label in range(classes):
        covering = {}
        for start, window in enumerate(windows):
            own = [(scores[label], boxes) for scores, boxes in window if scores[label] >= floor]
            for score, boxes in nms(own, 0.45):
                for frame, box in enumerate(boxes, start):
                    covering.setdefault(frame, []).append((score, box))
        for frame, pool in covering.items():
            rows += [(frame, label, score, *box) for score, box in nms(pool, 0.3, iou)]
    return sorted(rows)


def tube_path(windows, classes, k, most, most_per_class, min_score, min_frames):
    """Sorted (label, score, frame, *box)."""
    windows = [nms([(max(s), boxes, s) for s, boxes in window], 0.7)[:most] for window in windows]
    rows = []
    for label in range(classes):
        own = [nms([(s[label], b) for _, b, s in w], 0.3)[:most_per_class] for w in windows]
        tubes = [(score_of(chain), averaged(chain)) for chain in chains(own, k)]
        tubes = [(s, boxes) for s, boxes in tubes if s >= min_score and len(boxes) >= min_frames]
        for score, boxes in nms(tubes, 0.3, tube_iou):
            rows += [(label, score, frame, *box) for frame, box in boxes.items()]
    return sorted(rows)


def chains(windows, k):
    """Lists of (start, score, boxes)."""
    made = []
    for start, free in enumerate(windows):
        live = [chain for chain in made if start - chain[-1][0] <= k - 1]
        for chain in sorted(live, key=score_of, reverse=True):
            lag, last = start - chain[-1][0], chain[-1][2]
            near = [each for each in free if mean_iou(last[lag:], each[1][:-lag]) >= 0.2]
            if near:
                chain.append((start, *max(near)))
                free.remove(max(near))
        made += [[(start, *each)] for each in free]
    return made


def score_of(chain):
    return sum(score for _, score, _ in chain) / len(chain)


def averaged(chain):
    covering = {}
    for start, _, boxes in chain:
        for frame, box in enumerate(boxes, start):
            covering.setdefault(frame, []).append(box)
    return {f: [fmean(side) for side in zip(*boxes, strict=True)] for f, boxes in covering.items()}

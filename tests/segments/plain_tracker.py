"""The tracker's five steps, on sets of pixels, with no thought for speed."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist


@dataclass
class Group:
    rows: list
    label: int
    pixels: set
    center: np.ndarray
    track: int | None = None


class PlainTracker:
    def __init__(self, *, c_near, c_over, c_dist, c_lin, lr, track_all):
        self.c_near, self.c_over, self.c_dist, self.c_lin = c_near, c_over, c_dist, c_lin
        self.lr, self.track_all = lr, track_all
        self.tracks = []  # By id: {frame: group}.
        self.now = 0

    def update(self, segments):
        self.scale = math.hypot(*segments.ids.shape) / math.hypot(256, 512)
        groups = self.group(segments)
        for cost in (self.moved_overlap, self.step_distance, self.overlap, self.line_distance):
            for group in groups:
                if group.track is None:
                    self.take_cheapest(group, cost)
        ids = np.full(len(segments), -1)
        for group in groups:
            if group.track is None:
                group.track = len(self.tracks)
                self.tracks.append({self.now: group})
            ids[group.rows] = group.track
        self.now += 1
        return ids

    def take_cheapest(self, group, cost):
        offers = [
            (price, track_id)
            for track_id, track in enumerate(self.tracks)
            if self.now not in track
            and track[max(track)].label == group.label
            and (price := cost(group, track)) is not None
        ]
        if offers:
            _, group.track = min(offers)
            self.tracks[group.track][self.now] = group

    def group(self, segments):
        columns = segments.columns
        rows = [row for row in range(len(segments)) if self.track_all or columns["S_in"][row]]
        rows.sort(key=lambda row: -columns["S"][row])
        pixels = {row: np.argwhere(segments.ids == row) for row in rows}
        members, leader = {}, {}
        for i, row in enumerate(rows):
            near = (
                leader[other]
                for other in rows[:i]
                if columns["label"][other] == columns["label"][row]
                and cdist(pixels[row], pixels[other]).min() < self.c_near * self.scale
            )
            leader[row] = next(near, row)
            members.setdefault(leader[row], []).append(row)

        centers = np.column_stack([columns["center_row"], columns["center_col"]])
        groups = [
            Group(
                rows=rows,
                label=columns["label"][rows[0]],
                pixels={tuple(pixel) for row in rows for pixel in pixels[row]},
                center=np.average(centers[rows], axis=0, weights=columns["S"][rows]),
            )
            for rows in members.values()
        ]
        return sorted(groups, key=lambda group: (-len(group.pixels), min(group.pixels)))

    def moved_overlap(self, group, track):
        last, before = track.get(self.now - 1), track.get(self.now - 2)
        if not (last and before):
            return None
        down, right = np.rint(last.center - before.center)
        share = covered(group, {(row + down, col + right) for row, col in last.pixels})
        return -share if share > self.c_over else None

    def step_distance(self, group, track):
        if not (last := track.get(self.now - 1)):
            return None
        step = last.center - track.get(self.now - 2, last).center
        return self.distance(group, last.center + step, self.c_dist)

    def overlap(self, group, track):
        last = track.get(self.now - 1)
        share = covered(group, last.pixels) if last else 0
        return -share if share >= self.c_over else None

    def line_distance(self, group, track):
        frames = [frame for frame in track if frame > max(track) - self.lr]
        if len(frames) < 2 or self.now - max(track) - 1 > self.lr:
            return None
        slope, offset = np.polyfit(frames, [track[frame].center for frame in frames], 1)
        return self.distance(group, slope * self.now + offset, self.c_lin)

    def distance(self, group, point, limit):
        distance = math.dist(group.center, point)
        return distance if distance < limit * self.scale else None


def covered(group, pixels):
    return len(group.pixels & pixels) / len(group.pixels)

# KITTI MOTS: root holds instances_txt. The classes are background, car and pedestrian.
_target_: vidoubt.data.kitti_mots.read_kitti_mots
root: ???
sequences: # our own split, not the benchmark's
  train: [0, 1, 4, 5, 12, 17, 19]
  validation: [3]
  held_out: null # all others
size: [96, 320]
smoothing: 1 # side of the box filter; 1 is none

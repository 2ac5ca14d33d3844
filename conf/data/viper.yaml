# VIPER's class maps: root holds train/cls and val/cls.
_target_: vidoubt.data.viper.read_viper
root: ???
classes: 17 # reached by merging the classes with the fewest training pixels into "misc"
size: [256, 512]
smoothing: 5 # side of the box filter, after resizing
shares: { train: 0, validation: 8, held_out: 5 } # of the videos in val, as in the paper
ignore: [0, 1, 5, 21, 22, 28, 29, 30, 31, 255]
ids:
  sky: 2
  road: 3
  sidewalk: 4
  terrain: 6
  tree: 7
  vegetation: 8
  building: 9
  infrastructure: 10
  fence: 11
  billboard: 12
  trafficlight: 13
  trafficsign: 14
  mobilebarrier: 15
  firehydrant: 16
  chair: 17
  trash: 18
  trashcan: 19
  person: 20
  motorcycle: 23
  car: 24
  van: 25
  bus: 26
  truck: 27

_target_: my_lab.data.discs
videos: 6
frames: 40

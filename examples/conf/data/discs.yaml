_target_: my_lab.data.discs
count: 6
frames: 40

# Label PNGs, a folder for each video.
_target_: vidoubt.data.folder.read_folder
root: ???
classes: ??? # a count, or a list of names
ignore: [255] # ids that mean "unlabelled"
mapping: null # such as {7: 0, 8: 1}, from id to class; null makes each id its own class
stills: null # true, false or the folders of unrelated images; null goes by the names
size: null # [rows, columns]; null keeps the files' size
smoothing: 1 # side of the box filter; 1 is none
shares: { train: 0.5, validation: 0.15, held_out: 0.35 } # where no folder names the split

# Another network's softmax as MetaSeg's probs_<i>.hdf5 files. The ConvLSTM is skipped.
_target_: vidoubt.data.softmax.read_metaseg
root: ???
classes: null # a count or a list of names; null takes the count from the files
ignore: [255] # ids that mean "unlabelled"
class_axis: 2

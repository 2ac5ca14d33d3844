# CamVid in SegNet's layout: root holds trainannot, valannot and testannot.
_target_: vidoubt.data.camvid.read_camvid
root: ???
classes: [sky, building, pole, road, pavement, tree, sign, fence, car, pedestrian, cyclist]
ignore: [11]
things: [2, 6, 8, 9, 10] # classes that move on their own when a still becomes a clip
size: [180, 240]
smoothing: 1 # side of the box filter; 1 is none
margin: 300 # stills within this many frame numbers (10 s) of the video are not trained on

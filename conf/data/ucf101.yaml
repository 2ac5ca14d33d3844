# UCF101-24: the 24 actions of UCF101 that have tubes.
defaults:
  - act
  - _self_

pickle: UCF101v2-GT.pkl
source: '(?P<source>.+_g\d+)_c\d+$' # clips are <action>/v_<action>_g<group>_c<number>
fps: 25

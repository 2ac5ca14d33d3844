# JHMDB: 21 actions, one to a clip.
defaults:
  - act
  - _self_

pickle: JHMDB-GT.pkl
# Clips are <action>/<title>_<action>_<tags>_<number>. Parts of a film, <title>_2, count as one.
source: '^([^/]+)/(?P<source>.+?)(_\d+)?_\1_[a-z]_[a-z]{2}_np'

# UCF Sports: 10 actions. Its clips' names do not tell their source videos.
defaults:
  - act
  - _self_

pickle: UCFSports-GT.pkl

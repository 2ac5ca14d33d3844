# MOTChallenge: one sequence, or a folder tree of them.
_target_: vidoubt.data.footage.mot.read_mot
root: ???
sequences: null # such as [TUD-Campus], or {train: [...], held_out: [...]}; null takes all
shares: { train: 0.5, validation: 0.15, held_out: 0.35 } # where sequences names no splits
first_frame: null # the labels' number for the first frame, 0 or 1; null is 1 unless they have a 0
height: 360 # scales frames and boxes; null keeps the files' size

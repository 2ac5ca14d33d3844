# No feedback: every frame in full.
name: none

# No feedback: every rgb frame in full.
name: none
modality: rgb

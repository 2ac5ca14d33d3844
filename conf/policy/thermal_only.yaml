# No feedback: every thermal frame in full.
name: none
modality: thermal

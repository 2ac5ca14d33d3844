temporal: 3

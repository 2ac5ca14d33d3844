# No callbacks but those that every training has.

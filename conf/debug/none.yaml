# Experiments run at their full size.

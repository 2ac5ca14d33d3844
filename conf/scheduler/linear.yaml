# Warm up for 3% of the steps, hold, and decay to 0 over the last 70%.
_target_: vidoubt.models.base.warmup_linear
_partial_: true

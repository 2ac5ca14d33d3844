# Any other CatBoost setting but the loss can be added, as in +meta.l2_leaf_reg=10.
_target_: vidoubt.meta.boosting.Boosting
iterations: 1000
early_stopping_rounds: 40
learning_rate: 0.08
depth: 5
border_count: 32
rsm: 0.3

# What false_positive keeps, and score < th_conf with uncertainty > th_high.
name: hybrid

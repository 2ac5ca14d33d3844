# score >= th_conf and uncertainty <= th_low
name: false_positive

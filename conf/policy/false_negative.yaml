# score >= th_conf, or uncertainty > th_high
name: false_negative

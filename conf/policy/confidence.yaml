# score >= th_conf
name: confidence

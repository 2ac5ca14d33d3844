# @package _global_
# Table 1 for one modality: the five policies, under spatial and under temporal control.
defaults:
  - override /study: feedback

name: policies

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      sensor: spatial,temporal
      policy: none,confidence,false_positive,false_negative,hybrid

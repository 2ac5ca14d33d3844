"""Scores of networks and of meta models, each with its standard error.

The scores are computed here, not by scikit-learn or torchmetrics. The jackknife needs each one up
to 201 times with other weights, and here all of those share one sort. A report computes them
too, and a cached job imports neither library. The tests check them against scikit-learn and
TrackEval.
"""

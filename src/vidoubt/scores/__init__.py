"""Scores of networks and of meta models."""

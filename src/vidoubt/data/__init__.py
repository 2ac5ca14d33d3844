"""Readers and the scene generator."""

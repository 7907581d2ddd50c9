"""Scoring a model on a dataset through lighteval."""

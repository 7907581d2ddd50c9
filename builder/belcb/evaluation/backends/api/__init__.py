"""Scoring a model behind an API. Start with scorer.py."""

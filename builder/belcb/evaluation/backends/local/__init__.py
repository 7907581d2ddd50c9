"""Scoring a transformers model on this machine. Start with scorer.py."""

"""Belarusian text: its spelling, its sentences, and telling it from other languages."""

"""Blind review by native speakers: sheets out, answers in, and how far they agree."""

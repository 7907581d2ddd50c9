"""Belarusian CB: build, review, publish and score a Belarusian inference benchmark."""

__version__ = "0.1.0"

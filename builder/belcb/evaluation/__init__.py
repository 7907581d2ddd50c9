"""Scoring a model on a dataset through lighteval."""

import os

# By default torch's idle threads spin for milliseconds. Once another program takes a core, that
# makes scoring several times slower. OpenMP reads this when torch is first imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")

"""Training an inference head for a model that has none."""

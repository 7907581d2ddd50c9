"""From articles to a dataset. Start with pipeline.py, which shows the whole flow."""

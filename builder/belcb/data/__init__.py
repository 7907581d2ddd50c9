"""What a dataset is, and how one is opened. Start with dataset.py and load.py."""

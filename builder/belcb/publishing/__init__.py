"""Datasets and results for others: the dataset folder, its card, the Hub and submissions."""

"""From a model to a result. Start with runner.py, which shows the whole flow."""

"""A result: its record, its check, and how results are stored and joined."""

"""From passages to a balanced set of items: recipes, checks, verdicts and selection."""

"""Task files for other harnesses, with their templates."""

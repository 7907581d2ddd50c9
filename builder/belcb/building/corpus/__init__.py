"""From articles to passages: sources, cleaning, the language filter and sampling."""

"""One module for each format in which the report is written."""

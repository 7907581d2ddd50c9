"""What both flows share: errors, files, tables, statistics and Belarusian text."""

"""From selected items to a dataset folder, its card and the Hub."""

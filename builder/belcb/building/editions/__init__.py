"""Stored candidates: saving and freezing them, and having models read or translate them."""

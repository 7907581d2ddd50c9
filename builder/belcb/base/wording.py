"""Grammar for messages."""


def counted(count: int, noun: str) -> str:
    """A number with its noun, as in "1 request" and "2,000 requests"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"

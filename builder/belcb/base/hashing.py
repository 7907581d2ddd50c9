"""The one hash behind every id, key and seeded order."""

import hashlib
import json


def digest(*parts: object) -> str:
    """A SHA-256 of JSON values: the source of every id, key and seeded order."""
    return hashlib.sha256(json.dumps(parts, ensure_ascii=False).encode()).hexdigest()

"""A committed snapshot, and files that a forger could make of it."""

import json

from capgate.values.canonical import canonical_json, sha256_hex
from support import REPOSITORY

PINNED = REPOSITORY / "tests/compiler/pinned"


def pinned_content():
    return json.loads((PINNED / "snapshot.json").read_bytes())["content"]


def forge(content, path):
    """With a digest that matches."""
    file = json.loads((PINNED / "snapshot.json").read_bytes())
    file |= {"content": content, "digest": f"sha256:{sha256_hex(content)}"}
    path.write_text(canonical_json(file), encoding="utf-8")
    return path

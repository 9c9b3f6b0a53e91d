"""A committed snapshot, and files that a forger could make of it."""

import json
from contextlib import suppress

from capgate.snapshot.outlines import packed
from capgate.values.canonical import canonical_json, sha256_hex
from support import REPOSITORY

PINNED = REPOSITORY / "tests/compiler/pinned"


def pinned_content():
    """With each capability whole, in place of its outline and body."""
    content = json.loads((PINNED / "snapshot.json").read_bytes())["content"]
    return content | {"capabilities": {key: json.loads(each["body"]) for key, each in content["capabilities"].items()}}


def forge(content, path, outline=None):
    """With a digest that matches, and outlines that do too, but for what `outline` changes in them."""
    with suppress(AttributeError, KeyError, TypeError):  # What is too damaged to pack is written as it is.
        whole = {key: each for key, each in content["capabilities"].items() if "body" not in each}
        repacked = {key: packed(each) | (outline or {}) for key, each in whole.items()}
        content = content | {"capabilities": content["capabilities"] | repacked}
    file = json.loads((PINNED / "snapshot.json").read_bytes())
    file |= {"content": content, "digest": f"sha256:{sha256_hex(content)}"}
    path.write_text(canonical_json(file), encoding="utf-8")
    return path

"""A capability as a snapshot holds it: its JSON as text, beside the little that is read before its first use.

Parsing all of a large catalogue would take most of a server's start and of its memory.
"""

from capgate.values.canonical import JsonObject, canonical_json, sha256_hex

_COPIED = ("code", "version", "title", "description", "keywords", "object", "behavior", "permission")


def outline_of(capability: JsonObject) -> JsonObject:
    """Of steps and look-ups it has what they touch, and of the inputs a digest, to tell equal ones by."""
    parts = {
        "inputs": sha256_hex(capability.get("inputs")),
        "steps": [{"object": step["object"]} for step in capability.get("steps", ())],
        "let": [
            {kind: let[kind], "where": sorted(let.get("where", ()))}
            for let in capability.get("let", ())
            for kind in ("one", "all")
            if kind in let
        ],
    }
    copied = {key: capability[key] for key in _COPIED if key in capability}
    return copied | {key: part for key, part in parts.items() if part}


def packed(capability: JsonObject) -> JsonObject:
    return outline_of(capability) | {"body": canonical_json(capability)}

"""Diagnostics for machines: JSON, SARIF and GitHub's workflow commands."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from capgate.compiler.diagnostics import Diagnostic
from capgate.text import printable
from capgate.values.canonical import JsonObject
from capgate.values.fields import camel_case

_GITHUB_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def folder_in_repository(project: Path) -> PurePosixPath:
    """Code hosts want paths from the repository's root, wherever the command was started."""
    here = project.resolve()
    workspace = os.environ.get("GITHUB_WORKSPACE")  # A checkout made without git has no `.git`.
    for folder in (here, *here.parents):
        if (folder / ".git").exists() or (workspace and folder == Path(workspace).resolve()):
            return PurePosixPath(*here.relative_to(folder).parts)
    return PurePosixPath()


def as_json(diagnostics: Sequence[Diagnostic]) -> list[JsonObject]:
    return [{camel_case(key): value for key, value in asdict(each).items()} for each in diagnostics]


def _with_help(diagnostic: Diagnostic) -> str:
    return f"{diagnostic.message}\nhelp: {diagnostic.help}" if diagnostic.help else diagnostic.message


def as_github(diagnostic: Diagnostic, folder: PurePosixPath) -> str:
    properties = {
        "file": folder / diagnostic.file,
        "line": diagnostic.line,
        "endLine": diagnostic.line,
        "col": diagnostic.column,
        "endColumn": max(diagnostic.end_column, diagnostic.column),
        "title": f"capgate: {diagnostic.code}",
    }
    place = ",".join(f"{key}={str(value).translate(_IN_PROPERTY)}" for key, value in properties.items())
    return printable(
        f"::{_GITHUB_LEVELS[diagnostic.severity]} {place}::{_with_help(diagnostic).translate(_IN_MESSAGE)}"
    )


def as_sarif(diagnostics: Sequence[Diagnostic], folder: PurePosixPath) -> JsonObject:
    from importlib.metadata import version

    codes = sorted({each.code for each in diagnostics})
    rules = [{"id": code, "shortDescription": {"text": code.replace("-", " ").capitalize()}} for code in codes]
    results = [
        {
            "ruleId": each.code,
            "ruleIndex": codes.index(each.code),
            "level": each.severity,
            "message": {"text": _as_sarif_text(_with_help(each))},
            "locations": [{"physicalLocation": _location(each, folder)}],
        }
        for each in diagnostics
    ]
    driver = {"name": "capgate", "version": version("capgate"), "rules": rules}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}],
    }


def _as_sarif_text(text: str) -> str:
    """In SARIF, braces mark a placeholder and `[text](target)` a link."""
    return text.replace("{", "{{").replace("}", "}}").replace("](", r"\](")


def _location(diagnostic: Diagnostic, folder: PurePosixPath) -> JsonObject:
    return {
        "artifactLocation": {"uri": quote(os.fsencode(folder / diagnostic.file)), "uriBaseId": "%SRCROOT%"},
        "region": {
            "startLine": diagnostic.line,
            "startColumn": diagnostic.column,
            "endColumn": max(diagnostic.end_column, diagnostic.column),
        },
    }

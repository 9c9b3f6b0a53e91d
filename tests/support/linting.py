"""Reading what `capgate lint` finds, and using what `capgate init` wrote."""

import json
import re

import yaml


def findings(project, *options):
    """The errors and warnings, without the notes."""
    found = json.loads(project.run("lint", "--format", "json", *options).stdout)
    return [each for each in found if each["severity"] != "note"]


def marked(project, *options):
    """Each finding's code, with the text that it points at."""
    found = findings(project, *options)
    assert all(each["help"] for each in found)
    return [(each["code"], each["sourceLine"][each["column"] - 1 : each["endColumn"] - 1]) for each in found]


def documents(project, kind):
    """As an ordinary YAML parser reads them."""
    texts = [path.read_text(encoding="utf-8") for path in sorted(project.root.rglob("*.yaml"))]
    return [each for text in texts for each in yaml.safe_load_all(text) if each and each["kind"] == kind]


def uncomment(path):
    """The example that follows a starter file's introduction."""
    introduction, _, example = path.read_text(encoding="utf-8").partition("\n\n")
    path.write_text(f"{introduction}\n\n{re.sub('(?m)^# ', '', example)}", encoding="utf-8")


def start(project, database, *options):
    """Runs init, holds the result to lint, and returns the output and the Objects by table."""
    result = project.run("init", "--database", database.url, "--suite", "app", *options)
    assert result.exit_code == 0, result.output
    assert findings(project, "--database", database.url) == []
    return result.stdout, {each["table"]: each for each in documents(project, "Object")}

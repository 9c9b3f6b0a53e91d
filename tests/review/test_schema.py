import json
import re
from typing import ClassVar

import pytest
import yaml
from jsonschema import Draft7Validator

from support import REPOSITORY
from support.projects import cli


class EditorLoader(yaml.SafeLoader):
    """YAML 1.2's core schema, as in yaml-language-server: `NO`, `on` and dates are text."""

    yaml_implicit_resolvers: ClassVar = {}


for tag, pattern in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "float": r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?",
    "merge": "<<",
}.items():
    EditorLoader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"({pattern})$"), None)


@pytest.fixture(scope="module")
def problems():
    schema = json.loads(cli("schema").stdout)
    Draft7Validator.check_schema(schema)
    validator = Draft7Validator(schema)
    return lambda text: [
        error.message for document in yaml.load_all(text, EditorLoader) for error in validator.iter_errors(document)
    ]


def test_every_manifest_of_the_sample_and_the_examples_is_valid(problems):
    roots = [REPOSITORY, *(REPOSITORY / "examples").iterdir()]
    paths = [path for root in roots for top in ("manifests", "policies") for path in root.glob(f"{top}/**/*.y*ml")]
    assert len(paths) > 10
    assert {path: found for path in paths if (found := problems(path.read_text(encoding="utf-8")))} == {}


def test_what_init_writes_is_valid(problems, project, shop_database):
    project.run("init", "--database", shop_database.url)
    assert [problems(path.read_text(encoding="utf-8")) for path in project.root.rglob("*.yaml")] == [[]] * 4


def test_comments_alone_and_text_that_looks_like_a_number_are_valid(problems):
    assert problems("# Nothing yet.\n---\napiVersion: capgate/v1\nkind: User\nname: 007\ntenant: true\n---\n") == []


@pytest.mark.parametrize(
    ("name", "old", "new", "named"),
    [
        ("objects", "kind: Object", "kind: Objet", "Objet"),
        ("objects", "capgate/v1", "capgate/v2", "capgate/v1"),
        ("objects", "maxLength", "maxlength", "maxlength"),
        ("objects", "type: integer", "type: int", "int"),
        ("objects", "table: orders\n", "", "table"),
        ("objects", "nullable: true", "nullable: ture", "ture"),
        ("actions", "UPDATE_FIELD", "DELETE_RECORD", "DELETE_RECORD"),
        ("actions", "copy: all", "copy: al", "al"),
        ("actions", "    where:", "    were:", "were"),
        ("clients", "FOLLOW_MAJOR", "FOLLOW", "FOLLOW"),
    ],
)
def test_a_typo_is_named(problems, name, old, new, named):
    text = (REPOSITORY / f"manifests/{name}.yaml").read_text(encoding="utf-8")
    assert any(named in message for message in problems(text.replace(old, new)))

"""docs/manifests.md is true and whole."""

import re

import pytest

from capgate.compiler import documents
from capgate.compiler.project import check_project
from support import REPOSITORY

PAGE = (REPOSITORY / "docs/manifests.md").read_text(encoding="utf-8")
PARTS = [part for name, part in vars(documents).items() if name.endswith("Doc") and isinstance(part, type)]


def test_the_examples_compile_as_one_project(project):
    for number, example in enumerate(re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)):
        project.write(example, f"manifests/{number}.yaml")
    assert [str(each) for each in check_project(project.root).report.diagnostics] == []
    content = project.snapshot().content
    assert len(content.capabilities) == PAGE.count("kind: Capability")
    assert len(content.clients["support-agent"].grants) == 2


@pytest.mark.parametrize("part", PARTS, ids=lambda part: part.__name__)
def test_every_key_is_described(part):
    keys = [field.alias for name, field in part.model_fields.items() if name != "origin"]
    assert [key for key in keys if f"`{key}`" not in PAGE and f"{key}:" not in PAGE] == []

"""docs/manifests.md is true and whole."""

import json
import re

import pytest

from capgate.compiler import documents, issuer_documents, policy_documents
from capgate.compiler.project import check_project
from support import REPOSITORY
from support.projects import cli

PAGE = (REPOSITORY / "docs/manifests.md").read_text(encoding="utf-8")
PAGES = {documents: "manifests.md", policy_documents: "manifests.md", issuer_documents: "identity.md"}
PARTS = {
    part: (REPOSITORY / "docs" / page).read_text(encoding="utf-8")
    for module, page in PAGES.items()
    for name, part in vars(module).items()
    if name.endswith("Doc") and isinstance(part, type)
}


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
    assert [key for key in keys if f"`{key}`" not in PARTS[part] and f"{key}:" not in PARTS[part]] == []


def test_editors_get_a_description_of_every_key():
    definitions = json.loads(cli("schema").stdout)["definitions"]
    assert definitions["IssuerDoc"]["properties"]["userWhen"]["description"].startswith("CEL over `claims`")
    bare = {key for each in definitions.values() for key, it in each["properties"].items() if "description" not in it}
    assert bare == {"apiVersion", "kind", "description"}

"""The same sources give the same bytes."""

import os
import subprocess
import sys

import pytest
import yaml

import capgate
from support.manifests import ORDER, action, codes_in


def compiled(project):
    return capgate.compile_project(project.root).to_bytes()


def files_of(project):
    return sorted(project.root.glob("*/*.yaml"))


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "# 注释\n---\n" + text.replace("\n---\n", "\n\n# next\n---\n---\n") + "\n...\n",
        lambda text: text.rstrip("\n"),
    ],
    ids=["windows", "comments", "no final line end"],
)
def test_layout_does_not_matter(shop, rewrite):
    before = compiled(shop)
    for path in files_of(shop):
        path.write_bytes(rewrite(path.read_text(encoding="utf-8")).encode())
    (shop.root / "manifests/empty.yaml").write_text("")
    (shop.root / "policies/comments.yml").write_text("# Nothing yet.\n")
    assert compiled(shop) == before


def reversed_keys(value, key=None):
    if isinstance(value, dict):
        items = value.items() if key == "let" else reversed(value.items())
        return {name: reversed_keys(each, name) for name, each in items}
    return [reversed_keys(each) for each in value] if isinstance(value, list) else value


def test_the_order_of_files_documents_and_keys_does_not_matter(shop):
    before = compiled(shop)
    documents = []
    for path in files_of(shop):
        documents += yaml.load_all(path.read_text(encoding="utf-8"), yaml.BaseLoader)
        path.unlink()
    for number, document in enumerate(reversed(documents)):
        if document["kind"] != "Test":  # Quoting would turn their nulls into text.
            (shop.root / f"policies/{number:03}.yml").write_text(yaml.dump(reversed_keys(document), sort_keys=False))
    assert compiled(shop) == before


@pytest.mark.parametrize("seed", ["1", "2"])
def test_the_hash_seed_and_time_zone_do_not_matter(shop, seed):
    script = "import capgate, sys; sys.stdout.buffer.write(capgate.compile_project(sys.argv[1]).to_bytes())"
    environment = os.environ | {"PYTHONHASHSEED": seed, "TZ": "Asia/Tokyo"}
    result = subprocess.run([sys.executable, "-c", script, shop.root], env=environment, capture_output=True, check=True)
    assert result.stdout == compiled(shop)


def test_scalars_stay_text_where_text_is_due(project):
    field = "  country: {type: string, enum: [NO, SE, on, 010, 1.10]}\n"
    snapshot = project.write(
        ORDER + field + "---\n" + action("steps: [{type: UPDATE_FIELD, set: {country: NO}}]")
    ).snapshot()
    assert snapshot.content.objects["shop/order"].fields["country"].kind.enum == ("NO", "SE", "on", "010", "1.10")
    assert snapshot.capability("shop.order.change", "1.0.0").steps[0].set == {"country": "NO"}


@pytest.mark.parametrize("number", ["1.00000000000000000000001", "9" * 400], ids=["fraction", "whole"])
def test_a_number_in_json_is_never_rounded_or_made_text(project, number):
    steps = f"steps: [{{type: UPDATE_FIELD, set: {{extra: {number}}}}}]"
    assert codes_in(project.write(ORDER + "---\n" + action(steps))) == ["bad-value"]


def test_anchors_aliases_and_merges_mean_what_they_expand_to(project):
    long = compiled(
        project.write(ORDER + "  a: {type: string}\n  b: {type: string}\n  c: {type: string, maxLength: 3}")
    )
    assert (
        compiled(project.write(ORDER + "  a: &text {type: string}\n  b: *text\n  c: {<<: *text, maxLength: 3}")) == long
    )

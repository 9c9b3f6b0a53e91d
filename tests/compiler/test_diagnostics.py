"""Each file in diagnostics/ is compiled beside `shop/order`. What the compiler says stands in __snapshots__/."""

from pathlib import Path

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from capgate.compiler.project import check_project
from support.manifests import ORDER, codes_in, errors_in

INPUTS = sorted((Path(__file__).parent / "diagnostics").glob("*.yaml"))


class TextFile(SingleFileSnapshotExtension):
    file_extension = "txt"
    _write_mode = WriteMode.TEXT


@pytest.fixture
def with_order(project):
    return project.write(ORDER, "manifests/order.yaml")


@pytest.mark.parametrize("path", INPUTS, ids=lambda path: path.stem)
def test_diagnostics_read_as_expected(path, with_order, snapshot):
    (with_order.root / "manifests/input.yaml").write_bytes(path.read_bytes())
    report = check_project(with_order.root).report
    assert report.error_count
    assert "\n\n".join(map(str, report.diagnostics)) + "\n" == snapshot(extension_class=TextFile)


def test_the_mark_is_under_the_word_in_every_style_of_scalar(with_order):
    source = Path(__file__).parent / "diagnostics/expression_places.yaml"
    (with_order.root / "manifests/input.yaml").write_bytes(source.read_bytes())
    marked = [each.source_line[each.column - 1 : each.end_column - 1] for each in errors_in(with_order)]
    assert marked == [f"wrong{number}" for number in range(1, 9)]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named_and_its_definitions_are_not_called_unknown(project, encoding):
    (project.root / "manifests/role.yaml").write_text("kind: Role\nname: boss\ndescription: café\n", encoding=encoding)
    assert codes_in(project.write("kind: User\nname: ann\ntenant: acme\nroles: [boss]")) == ["encoding"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("kind:\xa0Role\nname: r\n", "no-break space"), ("```yaml\nkind: Role\n```\n", "Markdown fence")],
)
def test_what_pasting_leaves_behind_is_named(project, text, cause):
    (project.root / "manifests/pasted.yaml").write_text(text, encoding="utf-8")
    assert cause in errors_in(project)[-1].help


def test_a_link_to_nothing_is_reported(project):
    (project.root / "manifests/gone.yaml").symlink_to("nowhere")
    assert codes_in(project) == ["unreadable"]


def test_compile_prints_every_error_and_writes_nothing(with_order):
    result = with_order.write("kind: User\nname: ann\ntenant: acme\nroles: [a, b]").run("compile")
    assert result.exit_code == 1
    assert result.stderr.count("error[unknown-role]") == 2
    assert not (with_order.root / "build").exists()

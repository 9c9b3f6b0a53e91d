"""Whatever the files hold, the answer is a snapshot or a diagnostic. `SOAK=1` tries far more."""

import copy
import os
from contextlib import suppress
from functools import reduce
from operator import getitem

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import capgate
from capgate.compiler.files import MAX_FILE_BYTES
from capgate.compiler.project import check_project
from capgate.errors import CallError, SetupError
from support import REPOSITORY
from support.manifests import ORDER, action, codes_in
from support.snapshot_files import forge, pinned_content

fuzz = settings(
    max_examples=5000 if os.environ.get("SOAK") == "1" else 150,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)

SOURCE = "\n---\n".join(
    path.read_text(encoding="utf-8")
    for folder in ("manifests", "policies")
    for path in sorted((REPOSITORY / folder).glob("*.yaml"))
)
DOCUMENTS = list(yaml.load_all(SOURCE, yaml.CBaseLoader))
WORDS = sorted({word.strip(":,[]{}") for word in SOURCE.split() if len(word) < 24} | {"", "null", "*", "-1", "1e999"})
MARKS = [*"[]{}:,&*!|>'\"#%@\\\t\n\0\x85\ufeff", "- ", "? ", "<<: ", "&a ", "*a", "\n---\n", "\\ud800"]
CEL = (
    "record args caller now . . ( ) [ ] { } , : ? ! - + * / % == < in && || city total phone note roles x has size map "
    "sum round decimal string timestamp 0 1.5 9223372036854775808 1e999 'a' '\\ud800' b'a' null true ' \" \\ 北 \n"
).split(" ")

values = st.recursive(
    st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=3),
    max_leaves=4,
)


def paths_in(value, path=()):
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield (*path, step)
            yield from paths_in(value[step], (*path, step))


@st.composite
def mutated(draw, original, replacements):
    result, random = copy.deepcopy(original), draw(st.randoms(use_true_random=True))
    for _ in range(draw(st.integers(1, 4))):
        paths = list(paths_in(result))
        *way, step = random.choice(paths)
        container = reduce(getitem, way, result)
        match random.choice(["delete", "replace", "transplant", "rename"]):
            case "delete":
                del container[step]
            case "transplant":
                container[step] = copy.deepcopy(reduce(getitem, random.choice(paths), result))
            case "rename" if isinstance(container, dict):
                container[random.choice([step + "s", *random.sample(WORDS, 2)])] = container.pop(step)
            case _:
                container[step] = draw(replacements)
    return result


def assert_compiles_or_says_why(project, text):
    (project.root / "manifests/project.yaml").write_text(text, encoding="utf-8")
    checked = check_project(project.root, drafts=True)
    errors = [str(each) for each in checked.report.diagnostics if each.severity == "error"]
    assert bool(errors) == bool(checked.report.error_count)
    if not errors:
        checked.snapshot().write(project.root / "snapshot.json")
        snapshot = capgate.load_snapshot(project.root / "snapshot.json")
        for reference in snapshot.content.capabilities:
            snapshot.capability(*reference.split("@"))


@fuzz
@given(mutated(DOCUMENTS, values))
def test_any_shape_of_document(project, documents):
    assert_compiles_or_says_why(project, yaml.dump_all(documents, Dumper=yaml.CSafeDumper, sort_keys=False))


@fuzz
@given(st.randoms(use_true_random=True), st.lists(st.sampled_from(MARKS) | st.text(max_size=3), min_size=1, max_size=3))
def test_any_slip_in_the_text(project, random, insertions):
    text = SOURCE
    for insertion in insertions:
        at = random.randrange(len(text))
        text = text[:at] + insertion + text[at + random.randrange(3) :]
    assert_compiles_or_says_why(project, text)


@fuzz
@given(
    st.lists(st.sampled_from(CEL), max_size=12).map("".join),
    st.sampled_from(["when", "forEach", "target"]),
    st.sampled_from([None, '"', "'", "|", ">"]),
)
def test_any_expression_in_any_style(project, expression, key, style):
    steps = [{"type": "UPDATE_FIELD", key: expression, "compute": {"extra": expression}}]
    body = yaml.dump({"steps": steps}, default_style=style, width=20)
    assert_compiles_or_says_why(
        project, "---\n".join(f"apiVersion: capgate/v1\n{doc}" for doc in (ORDER, action(body)))
    )


@fuzz
@given(mutated(pinned_content(), values | st.none() | st.booleans() | st.integers()))
def test_any_snapshot_with_a_matching_digest(tmp_path, content):
    with suppress(SetupError, CallError):
        snapshot = capgate.load_snapshot(forge(content, tmp_path / "snapshot.json"))
        assert snapshot.written_objects() <= snapshot.content.objects.keys()
        for reference in snapshot.content.capabilities:
            assert snapshot.capability(*reference.split("@")).risk != "HIGH"


ALIASES = "a: &a [x, x, x, x, x, x, x, x]\nb: &b [*a, *a, *a, *a, *a, *a, *a, *a]\nc: &c [*b, *b, *b, *b, *b, *b]\n"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("[\n" * 1_000_000, "too-deep"),
        ("- " * 1_000_000, "too-deep"),
        ("a: &a " + "[" * 60 + "]" * 60 + "\nb: " + "[" * 60 + "*a" + "]" * 60, "too-deep"),
        ((ALIASES + f"d: [{'*c, ' * 100}]\n---\n") * 50, "too-large"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 10_000}]", "too-large"),
    ],
    ids=["brackets", "dashes", "deep alias", "aliases in many documents", "aliases of long text"],
)
def test_nesting_and_aliases_are_limited(project, text, code):
    (project.root / "manifests/big.yaml").write_text(text)
    assert code in codes_in(project)


def test_a_file_past_the_limit_is_not_read(project):
    with (project.root / "manifests/big.yaml").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    assert codes_in(project) == ["too-large"]


def test_a_pipe_is_not_waited_for(project):
    os.mkfifo(project.root / "manifests/pipe.yaml")
    assert codes_in(project) == ["unreadable"]


def test_an_empty_look_up_is_reported(project):
    body = "let: {others: {}}\nsteps: [{type: UPDATE_FIELD, set: {status: shipped}}]"
    assert list(codes_in(project.write(ORDER + "---\n" + action(body)))) == ["bad-value"]

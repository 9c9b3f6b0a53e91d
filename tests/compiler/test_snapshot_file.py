"""Users keep locks and snapshots, so their formats never change by accident, and nothing else is served."""

import json

import pytest

import capgate
from capgate.errors import CallError, ErrorCode, SetupError
from support.snapshot_files import PINNED, forge, pinned_content

REFERENCE = "shop.order.change@1.0.0"
DIGEST = "sha256:14200216f3765df11b7cd349c9ae075bb82e19c86a2798e6d21ddb827aacc5b7"


def test_publishing_gives_the_pinned_lock(project):
    (project.copy(PINNED).root / "capgate.lock").unlink()
    project.snapshot()
    lock = (project.root / "capgate.lock").read_bytes()
    assert json.loads(lock)["versions"][REFERENCE]["digest"] == DIGEST
    assert lock == (PINNED / "capgate.lock").read_bytes()


def test_compiling_gives_the_pinned_snapshot():
    assert capgate.compile_project(PINNED).to_bytes() == (PINNED / "snapshot.json").read_bytes()


def test_the_pinned_snapshot_loads(tmp_path):
    snapshot = capgate.load_snapshot(forge(pinned_content(), tmp_path / "same.json"))
    assert snapshot.to_bytes() == (PINNED / "snapshot.json").read_bytes()
    assert len(snapshot.capability(*REFERENCE.split("@")).steps) == 2


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: b"", "empty, cut short"),
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: data[:-3], "cut short"),
        (lambda data: data.replace(b"order.edit", b"order.read"), "digest"),
        (lambda data: data.replace(b'"format":1}', b'"format":2}'), "format 2"),
    ],
)
def test_a_spoilt_file_is_refused(tmp_path, spoil, cause):
    (tmp_path / "s.json").write_bytes(spoil((PINNED / "snapshot.json").read_bytes()))
    with pytest.raises(SetupError, match=cause):
        capgate.load_snapshot(tmp_path / "s.json")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"behavior": "FLOW"}, "no executor"),
        ({"steps": []}, "no executor"),
        ({"behavior": "READ_ONLY", "risk": "LOW"}, "no executor"),
        ({"object": "shop/other"}, "no object"),
        ({"version": "2.0.0"}, "another version"),
    ],
)
def test_a_forged_outline_fails_the_start(tmp_path, change, cause):
    content = pinned_content()
    content["capabilities"][REFERENCE] |= change
    with pytest.raises(SetupError, match=cause):
        capgate.load_snapshot(forge(content, tmp_path / "s.json"))


@pytest.mark.parametrize(
    ("change", "change_to_step"),
    [
        ({"risk": "HIGH"}, {}),
        ({"risk": "LOW"}, {}),
        ({"stepList": []}, {}),
        ({"returns": ["phone"]}, {}),
        ({}, {"type": "SQL"}),
        ({}, {"url": "https://example.com"}),
        ({}, {"steps": [{"type": "UPDATE_FIELD"}]}),
        ({}, {"childSteps": []}),
        ({}, {"when": {"text": "true", "tree": ["const", True], "steps": []}}),
        ({}, {"set": {"id": 1}}),
        ({}, {"set": {"number": 1}}),
        ({}, {"set": {"tenant_id": "other"}}),
        ({}, {"show": ["phone"]}),
    ],
)
def test_a_forged_capability_is_never_handed_to_an_executor(tmp_path, change, change_to_step):
    content = pinned_content()
    content["capabilities"][REFERENCE] |= change
    content["capabilities"][REFERENCE]["steps"][0] |= change_to_step
    snapshot = capgate.load_snapshot(forge(content, tmp_path / "s.json"))
    with pytest.raises(CallError) as refusal:
        snapshot.capability(*REFERENCE.split("@"))
    assert refusal.value.code == ErrorCode.POLICY_MISMATCH


@pytest.mark.parametrize(
    "outline", [{"permission": "other"}, {"steps": [{"object": "shop/order"}]}, {"body": "["}, {"body": "[]"}]
)
def test_a_capability_that_belies_its_outline_is_never_handed_to_an_executor(tmp_path, outline):
    snapshot = capgate.load_snapshot(forge(pinned_content(), tmp_path / "s.json", outline))
    with pytest.raises(CallError) as refusal:
        snapshot.capability(*REFERENCE.split("@"))
    assert refusal.value.code == ErrorCode.POLICY_MISMATCH

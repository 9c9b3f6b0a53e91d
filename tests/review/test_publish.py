import json

import pytest

NEWER = "manifests/newer.yaml"
LOOSER = ("== 'open'", "!= 'cancelled'")


def draft(shop, *edits, source="actions", version="1.1.0", name=NEWER):
    """Another version of the file's first capability."""
    text = (shop.root / f"manifests/{source}.yaml").read_text(encoding="utf-8").partition("---\n")[0]
    for old, new in (("version: 1.0.0", f"version: {version}"), *edits):
        assert old in text
        text = text.replace(old, new)
    (shop.root / name).write_text(text, encoding="utf-8")
    return shop


def locked(shop):
    return set(json.loads((shop.root / "capgate.lock").read_text(encoding="utf-8"))["versions"])


def refusal(shop, *options):
    before = locked(shop)
    result = shop.run("publish", *options)
    assert result.exit_code == 1 and locked(shop) == before
    return result.stderr


@pytest.mark.parametrize(
    ("source", "edit", "said"),
    [
        ("actions", ("[street, city, phone]", "[street, city]"), "the input `phone` is gone"),
        ("actions", ("requiredFields: [city]", "requiredFields: [city, street]"), "`street` is now required"),
        ("actions", ("[id, street, city]", "[id, city]"), "the output `street` of `shop/order` is gone"),
        ("actions", ("risk: MEDIUM", "risk: MEDIUM\nvisibility: PRIVATE"), "private"),
        ("reads", (", total: range", ""), "the input `total` has another type"),
        ("reads", ("orderBy", "require: [{that: record.total > 0}]\norderBy"), "`recordId` is now required"),
    ],
)
def test_a_change_that_breaks_callers_needs_a_new_major(shop, source, edit, said):
    message = refusal(draft(shop, edit, source=source), "--allow-widen")
    assert said in message and "2.0.0" in message
    assert draft(shop, edit, source=source, version="2.0.0").run("publish").exit_code == 0


@pytest.mark.parametrize(
    ("source", "edit", "said"),
    [
        ("actions", LOOSER, "!= 'cancelled'"),
        ("actions", ("== 'open'", "== 'open' && record.total < 100 || true"), "a requirement changed"),
        ("actions", ("== 'open'", "== 'open' && true\n    when: record.total < 100"), "a requirement changed"),
        ("actions", ("order.edit", "order.read"), "its `permission` changed"),
        ("actions", ("requiredFields: [city]\n", ""), "no longer required"),
        ("actions", ("[id, street, city]", "[id, street, city, total]"), "the output `total`"),
        ("actions", ("copy: all", "copy: all\n    set: {status: shipped}"), "step 1 changed"),
        ("actions", ("copy: all", "copy: all\n    show: [total]"), "step 1 changed"),
        ("reads", ("[customer_id, status, city, total]", "[customer_id, status, city, total, street]"), "is new"),
        ("reads", ("city: contains, ", ""), "matched in another way"),
        ("reads", ("[-id]", "[total]"), "its `orderBy` changed"),
    ],
)
def test_giving_followers_more_needs_allow_widen(shop, source, edit, said):
    message = refusal(draft(shop, edit, source=source))
    assert said in message and "`support-agent`" in message and "--allow-widen" in message
    assert "@1.1.0" in shop.run("publish", "--allow-widen").stdout


@pytest.mark.parametrize(
    "edit",
    [
        ("title: Change", "title: Correct"),
        ("== 'open'", "== 'open' && record.total < 100"),
        ("require:\n", "require:\n  - that: record.total < 100\n"),
        ("[street, city, phone]", "[street, city, phone, status]"),  # The grant does not list `status`.
    ],
)
def test_a_version_that_gives_followers_no_more_is_published(shop, edit):
    assert draft(shop, edit).run("publish").stdout == "Published shop.order.change_address@1.1.0\n"


def test_a_wider_version_that_nobody_follows_is_published(shop):
    shop.replace("manifests/clients.yaml", "FOLLOW_MAJOR", "PINNED")
    assert draft(shop, LOOSER).run("publish").exit_code == 0


def test_a_version_edited_into_the_next_is_compared_with_its_lock_entry(shop):
    assert draft(shop, ("require:\n", "require:\n  - that: record.total < 100\n")).run("publish").exit_code == 0
    assert "more than 1.1.0: a requirement is gone" in refusal(draft(shop, version="1.2.0"))


def test_a_version_between_two_must_not_break_the_later_one(shop):
    assert draft(shop, version="1.2.0", name="manifests/newest.yaml").run("publish").exit_code == 0
    draft(shop, ("[id, street, city]", "[id, street, city, total]"))
    assert "1.2.0 breaks the callers of 1.1.0" in refusal(shop)


def test_a_retired_number_cannot_be_used_for_something_else(shop):
    assert draft(shop).run("publish").exit_code == 0
    (shop.root / NEWER).unlink()
    assert shop.run("publish").stdout == "There are no drafts to publish.\n"
    assert "`shop.order.change_address@1.1.0` is published" in refusal(draft(shop, LOOSER), "--allow-widen")


def test_one_refusal_stops_all_and_a_code_selects(shop):
    draft(draft(shop, LOOSER), source="reads", name="manifests/other.yaml")
    refusal(shop)
    assert "did you mean `shop.order.find`" in refusal(shop, "shop.order.fnd")
    assert shop.run("publish", "shop.order.find").stdout == "Published shop.order.find@1.1.0\n"

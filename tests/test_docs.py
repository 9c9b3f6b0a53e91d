"""The manual names only pages, headings and tests that exist."""

import re

import pytest

from support import REPOSITORY

PAGES = [REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md"), *REPOSITORY.glob("examples/*/README.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_each_guarantee_names_a_test_that_exists():
    named = set(re.findall(r"`(test_\w+)`", (REPOSITORY / "docs/guarantees.md").read_text(encoding="utf-8")))
    source = "".join(path.read_text(encoding="utf-8") for path in REPOSITORY.glob("tests/*/test_*.py"))
    assert len(named) > 30
    assert named - set(re.findall(r"def (test_\w+)", source)) == set()

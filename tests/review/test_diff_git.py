import shutil

import pytest

from support import REPOSITORY
from support.projects import Project
from support.repositories import commit, git, needs_git

PHONE = "can now write phone on shop/order"


def grant_phone(project):
    return project.replace("manifests/clients.yaml", "[street, city]", "[street, city, phone]")


def diff(project, *options):
    return project.run("diff", "--fail-on", "widen", *options)


def test_a_project_in_a_subfolder_is_compared_with_any_ref_and_nothing_is_touched(tmp_path, monkeypatch):
    top = tmp_path / "repository"
    project = Project(top / "a b" / "金额").copy(REPOSITORY)
    commit(top)
    git(top, "tag", "--annotate", "--message", "first", "v1")
    commit(grant_phone(project).root.parents[1])
    (top / "staged.txt").write_text("x")
    git(top, "add", "staged.txt")
    files = {path: path.read_bytes() for path in top.rglob("*") if path.is_file()}
    monkeypatch.setenv("GIT_DIR", str(top / ".git"))  # As in a hook.

    assert diff(project).exit_code == 0
    for ref in ("v1", "HEAD~1"):
        result = diff(project, "--against", ref)
        assert result.exit_code == 1 and PHONE in result.stdout and "1 widening " in result.stdout
    assert files == {path: path.read_bytes() for path in top.rglob("*") if path.is_file()}


def test_a_branch_is_compared_with_where_it_left_another(shop):
    commit(grant_phone(shop).root)
    git(shop.root, "branch", "feature")
    commit(shop.replace("manifests/clients.yaml", "[street, city, phone]", "[street, city]").root)
    git(shop.root, "tag", "trunk")
    git(shop.root, "switch", "--quiet", "feature")

    result = diff(shop, "--against", "trunk")
    assert PHONE in result.stdout and "not an ancestor" in result.stdout and "--against trunk...HEAD" in result.stdout
    result = diff(shop, "--against", "trunk...HEAD")
    assert result.exit_code == 0 and result.stdout.startswith("No change in access")
    assert "`nope` is not a commit" in diff(shop, "--against", "nope...HEAD").stderr


def test_everything_is_new_if_the_project_was_absent(tmp_path):
    commit(tmp_path)
    result = diff(Project(tmp_path / "new").copy(REPOSITORY))
    assert result.exit_code == 1
    assert "no project here" in result.stdout and "support-agent can now use shop.order.refund" in result.stdout


def test_a_ref_that_does_not_compile_proves_nothing(shop):
    shop.write("kind: Nonsense")
    commit(shop.root)
    (shop.root / "manifests/project.yaml").unlink()
    result = diff(shop)
    assert result.exit_code == 1
    assert "does not compile at HEAD" in result.stdout and "manifests/project.yaml:2" in result.stdout
    assert shop.run("diff").exit_code == 0


@pytest.mark.parametrize("absolute", [False, True])
def test_links_are_followed_as_they_were_in_the_commit(shop, tmp_path, absolute):
    shutil.move(shop.root / "policies", tmp_path / "common")
    (shop.root / "policies").symlink_to(tmp_path / "common" if absolute else "../common")
    shutil.move(shop.root / "manifests/clients.yaml", tmp_path / "clients.txt")
    (shop.root / "manifests/clients.yaml").symlink_to("../../clients.txt")
    (shop.root / "manifests/loop").symlink_to(".")
    commit(tmp_path)
    assert diff(shop).exit_code == 0

    (tmp_path / "common/orders.yaml").unlink()
    result = diff(grant_phone(shop))
    assert PHONE in result.stdout and "own-orders no longer applies" in result.stdout


def test_a_link_out_of_the_repository_proves_nothing(shop, tmp_path):
    shutil.move(shop.root / "policies", tmp_path / "outside")
    (shop.root / "policies").symlink_to("../outside")
    commit(shop.root)
    result = diff(shop)
    assert result.exit_code == 1 and "does not record what policies held" in result.stdout


def test_files_that_an_archive_would_leave_out_still_count(shop):
    (shop.root / ".gitattributes").write_text("policies/orders.yaml export-ignore\n")
    commit(shop.root)
    (shop.root / "policies/orders.yaml").unlink()
    assert "own-orders no longer applies" in diff(shop).stdout


@pytest.mark.parametrize("ref", ["nowhere", "", "--all", "HEAD:manifests", "^HEAD", "HEAD..HEAD"])
def test_a_bad_ref_is_a_clear_error(shop, ref):
    commit(shop.root)
    result = diff(shop, f"--against={ref}")
    assert result.exit_code == 1 and "is not a commit" in result.stderr and result.stdout == ""


@needs_git
def test_no_repository_and_no_git_are_clear_errors(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    assert "as part of a git repository" in diff(shop).stderr
    monkeypatch.setenv("PATH", str(tmp_path))
    result = diff(shop)
    assert result.exit_code == 1 and "cannot run git" in result.stderr

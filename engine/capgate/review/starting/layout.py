"""Which files a project gains. Nothing that is there is ever replaced."""

import os
from collections.abc import Mapping
from pathlib import Path

from capgate.compiler.files import FOLDERS
from capgate.compiler.project import Project, check_project
from capgate.errors import SetupError
from capgate.review.starting.naming import code_part, free_name
from capgate.review.starting.starter_files import ACCESS_FILE
from capgate.review.starting.survey import Survey
from capgate.review.starting.table_file import TableFile
from capgate.snapshot.guardrails import matches_pattern
from capgate.snapshot.model import Guardrails


def existing_project(root: Path) -> Project | None:
    """Raises CompileError if it has errors, since its Objects and names could then not be told."""
    if not any((root / folder).is_dir() and any((root / folder).iterdir()) for folder in FOLDERS):
        return None
    project = check_project(root)
    project.raise_errors()
    return project


def table_files(root: Path, project: Project | None, survey: Survey, suite: str | None, tenant: str) -> list[TableFile]:
    suite = suite or code_part(survey.name, "app")
    guardrails = project.guardrails if project else Guardrails()
    update_limit = guardrails.step_limits.get("UPDATE_FIELD") if "ACTION" in guardrails.behaviors else None
    updatable = update_limit.objects if update_limit else ()
    taken = _taken_names(root, project, suite)
    files = []
    for proposal in survey.proposals:
        name = free_name(code_part(proposal.table.name, "table"), taken)
        taken.add(name)
        files.append(
            TableFile(
                proposal=proposal,
                suite=suite,
                name=name,
                schema=survey.schema,
                fixed_tenant=tenant,
                shared_with=survey.shared.get(proposal.table.name),
                may_read="READ_ONLY" in guardrails.behaviors,
                may_update=any(matches_pattern(pattern, f"{suite}/{name}") for pattern in updatable),
            )
        )
    return files


def _taken_names(root: Path, project: Project | None, suite: str) -> set[str]:
    """By a file, an object or a code. The lock counts too, so that no old grant comes to cover a new draft."""
    taken = {path.stem.lower() for path in (root / "manifests" / suite).glob("*")}
    if project:
        references = [*project.capabilities, *project.lock]
        taken |= {name.lower().removeprefix(f"{suite}/") for name in project.objects}
        taken |= {
            name.removeprefix(f"{suite}.").partition(".")[0] for name in references if name.startswith(f"{suite}.")
        }
    return taken


def new_access_file(root: Path, project: Project | None, example: TableFile) -> str | None:
    """Where an example grant goes, unless the project already says who is who."""
    if project and (project.clients or project.roles or project.users):
        return None
    # A project that began without a database has one, whose example names no real table.
    began_empty = project and not project.objects and (root / ACCESS_FILE).exists()
    return f"manifests/{example.suite}_access.yaml" if began_empty else ACCESS_FILE


def create_files(root: Path, files: Mapping[str, str]) -> list[str]:
    """Returns the paths that were written; one that exists is left as it is."""
    created = []
    for name, text in files.items():
        path = root / name
        if os.path.lexists(path):
            continue
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8", newline="\n") as file:
                file.write(text)
        except OSError as error:
            raise SetupError(f"cannot write {name}: {error.strerror}") from None
        created.append(name)
    return created

"""A project folder that a test writes and compiles."""

import shutil
from textwrap import dedent

from click.testing import CliRunner

import capgate
from capgate_cli.main import main


def cli(*arguments, stdin=None):
    """Run a command in this process. Not from inside an event loop: use `anyio.to_thread.run_sync` there."""
    return CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)


class Project:
    def __init__(self, root):
        self.root = root
        (root / "manifests").mkdir(parents=True, exist_ok=True)

    def copy(self, source):
        for folder in ("manifests", "policies"):
            if (source / folder).exists():
                shutil.copytree(source / folder, self.root / folder, dirs_exist_ok=True)
        shutil.copy(source / "capgate.lock", self.root)
        return self

    def write(self, text, name="manifests/project.yaml"):
        """Each document gets its `apiVersion`, so that tests can leave it out."""
        documents = dedent(text).strip("\n").split("\n---\n")
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("---\n".join(f"apiVersion: capgate/v1\n{each}\n" for each in documents), encoding="utf-8")
        return self

    def replace(self, name, old, new):
        path = self.root / name
        text = path.read_text(encoding="utf-8")
        assert old in text
        path.write_text(text.replace(old, new), encoding="utf-8")
        return self

    def run(self, *arguments, stdin=None):
        return cli("-C", self.root, *arguments, stdin=stdin)

    def snapshot(self):
        """Publish every draft, and compile."""
        result = self.run("publish", "--allow-widen")
        assert result.exit_code == 0, result.output
        return capgate.compile_project(self.root)

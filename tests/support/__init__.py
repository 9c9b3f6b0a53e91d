"""What the tests share: projects, databases, a clock, a person, and servers with real clients."""

from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]


def public_data(name):
    """A path in the public test data, which lives beside the repository."""
    path = REPOSITORY.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the public test data {name} is not in ../shared/data")
    return path

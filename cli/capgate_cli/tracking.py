"""Progress for work whose steps only the engine knows."""

from collections.abc import Iterator, Sequence

from capgate_cli.progress import progress


def track_tables(names: Sequence[str]) -> Iterator[str]:
    with progress("Reading tables", len(names)) as advance:
        for name in names:
            yield name
            advance()

"""What a source file rewritten by `support.checks` calls at each check."""

removed = None
"""The number of the check that is switched off."""
fired = set()
reached = set()


def fires(number):
    fired.add(number)
    return number != removed


def reaches(number):
    reached.add(number)
    return number != removed


class Watching:
    """Notes a call that raises."""

    def __init__(self, number):
        self.number = number

    def __enter__(self):
        pass

    def __exit__(self, kind, *_):
        if kind is not None:
            fired.add(self.number)

"""How long the long forms are. `SOAK=1` turns them on, and `SOAK_SCALE=0.1` runs a tenth of each."""

import os

IS_LONG = os.environ.get("SOAK") == "1"
SCALE = float(os.environ.get("SOAK_SCALE", "1"))


def sized(quick, long):
    return max(quick, round(long * SCALE)) if IS_LONG else quick


def report(capsys, line):
    """Figures of the long forms are printed even though the test passes."""
    if IS_LONG:
        with capsys.disabled():
            print(f"\n{line}")

"""From YAML with positions, through documents, to a snapshot. `project.py` is the way in."""

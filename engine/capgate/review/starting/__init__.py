"""Starting a project: Objects and draft capabilities from a database's tables."""

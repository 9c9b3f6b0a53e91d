"""The immutable result of compiling a project, and its file format."""

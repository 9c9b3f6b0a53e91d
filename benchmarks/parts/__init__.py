"""One module a part, each with `run(bench)`."""

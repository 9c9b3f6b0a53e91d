"""One module a command. Each is imported only when it runs, so that it loads only what it needs."""

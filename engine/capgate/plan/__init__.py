"""From rows and arguments to changes and a prompt. Nothing here does I/O: it yields the look-ups it needs."""

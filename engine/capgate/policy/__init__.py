"""Caller and request in, decision out. Nothing here does I/O, and the time is an argument."""

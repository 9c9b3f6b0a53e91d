"""Running calls. `gateway.py` is the way in from Python, and `service.py` from a server."""

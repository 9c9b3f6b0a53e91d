"""The platform engineer's tools. Each runs the engine's own code, never a copy of its logic."""

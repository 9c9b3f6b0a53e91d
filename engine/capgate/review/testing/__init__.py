"""Test documents: checking them, running them through the real pipeline, and reporting."""

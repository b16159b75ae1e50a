"""Connecting, producing and reading, for the worker and the client alike."""

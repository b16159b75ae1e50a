"""Typos: where they are, of what kind, and what to write instead."""

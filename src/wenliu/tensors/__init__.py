"""Ragged arrays, and their way into padded batches."""

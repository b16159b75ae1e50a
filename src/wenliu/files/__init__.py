"""The one reader of users' files: text lines, JSON Lines, CSV, TSV and xlsx, gzipped or not."""

from wenliu.files.rows import Row, read_examples, read_requests, read_rows, read_terms

__all__ = ["Row", "read_examples", "read_requests", "read_rows", "read_terms"]

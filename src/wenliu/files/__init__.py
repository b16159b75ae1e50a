"""The one reader of users' files: text lines, JSON, CSV, TSV and workbooks, gzipped or not."""

from wenliu.files.row import Row
from wenliu.files.rows import read_examples, read_rows, read_terms

__all__ = ["Row", "read_examples", "read_rows", "read_terms"]

"""`wenliu label`: have an LLM label the rows of a file."""

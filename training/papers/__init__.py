"""`wenliu reproduce`: a module for each paper, with `paper(data, work, scale)`, and the runner."""

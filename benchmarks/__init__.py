"""wenliu beside the pipelines that a team could assemble instead. Run by `make bench`."""

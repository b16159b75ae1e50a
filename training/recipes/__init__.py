"""One module a shipped model, each with `build(data, repository, work)`."""

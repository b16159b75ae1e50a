"""Train on a user's own file: a new classifier, or a shipped model adapted."""

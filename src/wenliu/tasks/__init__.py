"""For each kind of model: what to send it, and what its outputs mean."""

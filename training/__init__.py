"""Data, networks, recipes, the training loop and export."""

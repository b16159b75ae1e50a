"""How a word-level classifier is taught, calibrated and served."""

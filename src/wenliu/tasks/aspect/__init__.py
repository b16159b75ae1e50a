"""What each clause of a text is about, and its sentiment on that."""

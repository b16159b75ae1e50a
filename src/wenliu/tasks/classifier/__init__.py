"""One label for a whole text: question type, sentiment, or a user's own classes."""

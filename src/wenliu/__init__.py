"""Streaming Chinese NLP: question type, sentiment and typos."""

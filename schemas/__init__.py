"""What crosses a process boundary: messages, errors and the model manifest."""

"""What crosses a process boundary: messages, their wire formats and the model manifest."""

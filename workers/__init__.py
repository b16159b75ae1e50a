"""The Faust worker, and what runs around it."""

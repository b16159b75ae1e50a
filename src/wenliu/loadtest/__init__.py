"""The load test: send at a fixed rate, audit every id, and report."""

"""How the process runs: coroutines side by side, signals and threads."""

"""Everything that is served over HTTP: the API, the page to try it on, probes and metrics."""

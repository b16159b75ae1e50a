"""One file for each paper's network, and the layers that they share."""

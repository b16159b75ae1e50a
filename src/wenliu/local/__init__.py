"""Everything on one machine: the embedded broker, Triton and a worker."""

"""Score models through the analyzer, so that a published figure is the served one."""

"""The benchmark: one real API server, filled once, and each extender measured on it in turn."""

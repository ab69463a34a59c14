"""The decision: which cards, on which node, within quota. No I/O, and the clock is an argument."""

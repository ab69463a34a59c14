"""The HTTP service, over a live cluster or one held in memory."""

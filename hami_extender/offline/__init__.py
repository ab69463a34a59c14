"""Answers from a snapshot of a cluster, given by the service's own decision code."""

"""Frozen values, and the readers that make them from Kubernetes JSON."""

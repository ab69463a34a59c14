"""Seeded random clusters for property tests."""

import os

ROUNDS = int(os.environ.get("PROPERTY_ROUNDS", "1"))
"""Set it to 50, say, to hunt for faults with that many times the seeds."""


def seeds(count):
    return range(count * ROUNDS)

"""Keeping Python's cycle collector from stalling `/filter`.

The ledger is up to a million objects without a cycle, and a full collection walks them all. Closed
connections are cycles, though, so the collector cannot be turned off.
"""

import asyncio
import gc
import time

NEVER = 2**31 - 1
REST = 1000
"""After a full collection, this many times its duration passes before the next."""


def collect_rarely() -> None:
    """For start-up: at the default thresholds, collecting takes a third of a list's time."""
    gc.set_threshold(20_000, 10, 100)


def settle() -> None:
    """What was just listed is long-lived. From here on, only young objects are collected unasked."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(2_000, 3, NEVER)


async def collect_young() -> None:
    """Python waits for more to be made than freed, so under churn the young would pile up."""
    gc.collect(1)


async def collect_all() -> None:
    began = time.monotonic()
    gc.collect()
    await asyncio.sleep(REST * (time.monotonic() - began))

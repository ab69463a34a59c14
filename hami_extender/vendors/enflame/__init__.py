"""Enflame GCUs, whole or in DRS partitions."""

from hami_extender.vendors.enflame.vendor import configure

__all__ = ["configure"]

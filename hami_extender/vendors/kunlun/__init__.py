"""Kunlunxin XPUs, whole or in slices."""

from hami_extender.vendors.kunlun.vendor import configure

__all__ = ["configure"]

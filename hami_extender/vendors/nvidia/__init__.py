"""NVIDIA GPUs."""

from hami_extender.vendors.nvidia.vendor import configure

__all__ = ["configure"]

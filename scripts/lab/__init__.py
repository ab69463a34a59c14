"""A real Kubernetes control plane on loopback, with everything that runs on a node simulated.

Nothing here imports `hami_extender`: the lab judges the product from outside.
"""

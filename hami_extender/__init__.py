"""A kube-scheduler extender for clusters that share GPUs and NPUs through HAMi."""

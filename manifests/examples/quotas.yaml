# The API server ignores these keys. The extender enforces them, on what each pod is really granted.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: gpu
spec:
  hard:
    limits.nvidia.com/gpumem: "200000" # MiB, summed over cards
    limits.nvidia.com/gpucores: "400" # percent of a card, summed over cards
---
# Every quota whose scope covers a pod binds. This one covers pods with activeDeadlineSeconds.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: gpu-batch
spec:
  scopes: [Terminating]
  hard:
    limits.nvidia.com/gpucores: "200"

# The cluster of `hami-extender demo`: five nodes of four vendors, a quota, and one pod that is running.
apiVersion: v1
kind: Node
metadata:
  name: gpu-1
  annotations:
    hami.io/node-nvidia-register: >-
      [{"id": "GPU-1a", "index": 0, "count": 10, "devmem": 24576, "devcore": 100,
        "type": "NVIDIA A10", "mode": "hami-core", "health": true},
       {"id": "GPU-1b", "index": 1, "count": 10, "devmem": 24576, "devcore": 100,
        "type": "NVIDIA A10", "mode": "hami-core", "health": true}]
status:
  allocatable: {cpu: "32", memory: 128Gi, pods: "110", nvidia.com/gpu: "20"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-2
  annotations:
    hami.io/node-nvidia-register: >-
      [{"id": "GPU-2a", "index": 0, "count": 10, "devmem": 15360, "devcore": 100,
        "type": "NVIDIA Tesla T4", "mode": "hami-core", "health": true},
       {"id": "GPU-2b", "index": 1, "count": 10, "devmem": 15360, "devcore": 100,
        "type": "NVIDIA Tesla T4", "mode": "hami-core"}]
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110", nvidia.com/gpu: "10"}
---
apiVersion: v1
kind: Node
metadata:
  name: npu-1
  annotations:
    hami.io/node-register-Ascend310P: >-
      [{"id": "NPU-1a", "count": 7, "devmem": 21527, "devcore": 8, "type": "Ascend310P", "health": true}]
status:
  allocatable: {cpu: "48", memory: 192Gi, pods: "110", huawei.com/Ascend310P: "7"}
---
apiVersion: v1
kind: Node
metadata:
  name: mlu-1
status:
  capacity: &mlu
    cpu: "32"
    memory: 128Gi
    pods: "110"
    cambricon.com/mlu.smlu.vcore: "100"
    cambricon.com/mlu.smlu.vmemory: "96"
  allocatable: *mlu
---
apiVersion: v1
kind: Node
metadata:
  name: dcu-1
  annotations:
    hami.io/node-dcu-register: "DCU-1a,4,32768,100,DCU-Z100L,0,true,0,hami-core:"
status:
  allocatable: {cpu: "32", memory: 128Gi, pods: "110", hygon.com/dcunum: "4"}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: gpu, namespace: lab}
spec:
  hard: {limits.nvidia.com/gpumem: "20000"}
---
apiVersion: v1
kind: Pod
metadata:
  name: chat
  namespace: prod
  annotations:
    hami.io/vgpu-devices-allocated: "GPU-1a,NVIDIA,10000,40:;"
spec:
  nodeName: gpu-1
  containers:
    - name: app
      resources:
        limits: {nvidia.com/gpu: "1", nvidia.com/gpumem: "10000", nvidia.com/gpucores: "40"}
status: {phase: Running}

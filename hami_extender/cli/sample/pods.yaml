# The pods that `hami-extender demo` schedules, in this order.
---
# A share of a card.
apiVersion: v1
kind: Pod
metadata: {name: notebook, namespace: lab}
spec:
  containers:
    - name: app
      image: busybox
      resources:
        limits:
          nvidia.com/gpumem: "4000"
          nvidia.com/gpucores: "20"
---
# A percentage is charged to the quota in MiB of the card that it gets.
apiVersion: v1
kind: Pod
metadata: {name: finetune, namespace: lab}
spec:
  containers:
    - name: app
      image: busybox
      resources:
        limits:
          nvidia.com/gpumem-percentage: "50"
---
# So is a whole card, and the quota has too little left for any.
apiVersion: v1
kind: Pod
metadata: {name: train, namespace: lab}
spec:
  containers:
    - name: app
      image: busybox
      resources:
        limits:
          nvidia.com/gpu: "1"
---
# No card has this much free.
apiVersion: v1
kind: Pod
metadata: {name: llm, namespace: prod}
spec:
  containers:
    - name: app
      image: busybox
      resources:
        limits:
          nvidia.com/gpumem: "16000"
---
# It is rounded up to one of the chip's templates.
apiVersion: v1
kind: Pod
metadata: {name: vision, namespace: prod}
spec:
  containers:
    - name: app
      image: busybox
      resources:
        limits:
          huawei.com/Ascend310P: "1"
          huawei.com/Ascend310P-memory: "5000"
---
# Its memory counts units of 256 MiB.
apiVersion: v1
kind: Pod
metadata: {name: speech, namespace: prod}
spec:
  containers:
    - name: app
      image: busybox
      resources:
        limits:
          cambricon.com/vmlu: "1"
          cambricon.com/mlu.smlu.vmemory: "32"
          cambricon.com/mlu.smlu.vcore: "30"
---
apiVersion: v1
kind: Pod
metadata: {name: search, namespace: prod}
spec:
  containers:
    - name: app
      image: busybox
      resources:
        limits:
          hygon.com/dcunum: "1"
          hygon.com/dcumem: "8000"
          hygon.com/dcucores: "25"
---
# The webhook turns this one away.
apiVersion: v1
kind: Pod
metadata: {name: typo, namespace: prod}
spec:
  containers:
    - name: app
      image: busybox
      resources:
        limits:
          nvidia.com/gpucores: "150"

# A slice of one card. The webhook hands the pod to hami-scheduler.
apiVersion: v1
kind: Pod
metadata:
  name: shared-card
spec:
  containers:
    - name: app
      image: ubuntu:24.04
      command: [sleep, infinity]
      resources:
        limits:
          nvidia.com/gpu: 1
          nvidia.com/gpumem: 3000 # MiB
          nvidia.com/gpucores: 25 # percent
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}

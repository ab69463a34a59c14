# Half the memory of whichever card each replica lands on, packed onto as few cards as possible.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: half-a-card
spec:
  replicas: 2
  selector:
    matchLabels: {app: half-a-card}
  template:
    metadata:
      labels: {app: half-a-card}
      annotations:
        hami.io/gpu-scheduler-policy: binpack
    spec:
      containers:
        - name: app
          image: ubuntu:24.04
          command: [sleep, infinity]
          resources:
            limits:
              nvidia.com/gpu: 1
              nvidia.com/gpumem-percentage: 50
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}

# Two whole cards, of any model but T4. The quota is charged all their memory.
apiVersion: batch/v1
kind: Job
metadata:
  name: whole-cards
spec:
  template:
    metadata:
      annotations:
        nvidia.com/nouse-gputype: T4
    spec:
      restartPolicy: Never
      activeDeadlineSeconds: 600
      containers:
        - name: app
          image: ubuntu:24.04
          command: [nvidia-smi]
          resources:
            limits:
              nvidia.com/gpu: 2
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}

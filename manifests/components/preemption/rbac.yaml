apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hami-extender-preemption
rules:
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # To nominate a node for the preemptor.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # To choose victims whom their budgets will let go.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hami-extender-preemption
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hami-extender-preemption}
subjects:
  - {kind: ServiceAccount, name: hami-extender, namespace: kube-system}

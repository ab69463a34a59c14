# `hami-extender certify` fills this Secret. It is created here, empty, because the right to create
# Secrets cannot be limited to one name.
apiVersion: v1
kind: Secret
metadata:
  name: hami-extender-certificate
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hami-extender-certificate
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [hami-extender-certificate]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hami-extender-certificate
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hami-extender-certificate}
subjects:
  - {kind: ServiceAccount, name: hami-extender, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hami-extender-certificate
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [hami-extender]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hami-extender-certificate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hami-extender-certificate}
subjects:
  - {kind: ServiceAccount, name: hami-extender, namespace: kube-system}

apiVersion: v1
kind: Namespace
metadata:
  name: hami-examples
  labels:
    pod-security.kubernetes.io/warn: restricted

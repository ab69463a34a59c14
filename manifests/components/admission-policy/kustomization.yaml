# Stops tenants from writing the annotations that say which cards a pod holds.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - policy.yaml

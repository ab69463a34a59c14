apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: kube-system

images:
  # Build the Dockerfile, push the image where your nodes can pull it, and name it here.
  - name: hami-extender
    newName: hami-extender
    newTag: 0.1.0
  # Keep kube-scheduler at your API server's minor version.
  - name: registry.k8s.io/kube-scheduler
    newTag: v1.34.3

labels:
  - pairs:
      app.kubernetes.io/name: hami-extender

resources:
  - rbac.yaml
  - deployment.yaml
  - webhook.yaml
  - certificate.yaml

configMapGenerator:
  - name: hami-extender-kube-scheduler
    files:
      - kube-scheduler.yaml

apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: kube-system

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

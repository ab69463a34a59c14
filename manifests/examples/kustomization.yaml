apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: hami-examples

resources:
  - namespace.yaml
  - quotas.yaml
  - shared-card.yaml
  - half-a-card.yaml
  - whole-cards.yaml

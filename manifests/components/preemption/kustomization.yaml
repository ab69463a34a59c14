# Lets an urgent pod evict pods of lower priority from the cards that it needs.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - rbac.yaml

patches:
  - target: {kind: Deployment, name: hami-extender}
    patch: |
      # The flag has configure add the preempt verb to kube-scheduler's configuration.
      - {op: test, path: /spec/template/spec/initContainers/0/name, value: configure}
      - {op: add, path: /spec/template/spec/initContainers/0/args/-, value: --preemption}
      - {op: test, path: /spec/template/spec/containers/0/name, value: extender}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --preemption}

# Reads the device config from the ConfigMap hami-scheduler-device, in place of the built-in one.
# HAMi's chart gives that name to the ConfigMap that its device plugin reads.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - target: {kind: Deployment, name: hami-extender}
    patch: |
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: devices, configMap: {name: hami-scheduler-device}}
      - {op: test, path: /spec/template/spec/initContainers/0/name, value: configure}
      - op: add
        path: /spec/template/spec/initContainers/0/args/-
        value: --device-config-file=/devices/device-config.yaml
      - op: add
        path: /spec/template/spec/initContainers/0/volumeMounts/-
        value: {name: devices, mountPath: /devices, readOnly: true}
      - {op: test, path: /spec/template/spec/containers/0/name, value: extender}
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --device-config-file=/devices/device-config.yaml
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: devices, mountPath: /devices, readOnly: true}

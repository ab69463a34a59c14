# Has cert-manager issue and renew the webhook's certificate, in place of `hami-extender certify`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - certificate.yaml

patches:
  - target: {kind: Deployment, name: hami-extender}
    patch: |
      - {op: test, path: /spec/template/spec/initContainers/1/name, value: certify}
      - {op: remove, path: /spec/template/spec/initContainers/1}
      - {op: test, path: /spec/template/spec/volumes/2/name, value: tls}
      - op: replace
        path: /spec/template/spec/volumes/2
        value: {name: tls, secret: {secretName: hami-extender-tls}}
  - target: {kind: MutatingWebhookConfiguration, name: hami-extender}
    patch: |
      - op: add
        path: /metadata/annotations/cert-manager.io~1inject-ca-from
        value: kube-system/hami-extender-ca
  # The Secret of `certify`, and its rights.
  - target: {name: hami-extender-certificate}
    patch: |
      $patch: delete
      kind: any
      metadata: {name: any}

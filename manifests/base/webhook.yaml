# Followers answer the webhook too, so the Service selects every ready replica.
apiVersion: v1
kind: Service
metadata:
  name: hami-extender
  namespace: kube-system
spec:
  selector:
    app.kubernetes.io/name: hami-extender
  ports:
    - {name: https, port: 443, targetPort: https}
    - {name: metrics, port: 9395, targetPort: metrics}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: hami-extender
webhooks:
  - name: vgpu.hami.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: hami-extender, namespace: kube-system, path: /webhook, port: 443}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
    namespaceSelector:
      matchExpressions:
        - {key: hami.io/webhook, operator: NotIn, values: [ignore]}
    objectSelector:
      matchExpressions:
        - {key: hami.io/webhook, operator: NotIn, values: [ignore]}
    # Every pod in the cluster passes here, so an outage must not stop them. /filter checks quota again.
    failurePolicy: Ignore
    # A second pass can deny what the first one wrote.
    reinvocationPolicy: Never
    sideEffects: None
    timeoutSeconds: 10

apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: hami-extender
  namespace: kube-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: hami-extender
  endpoints:
    - port: metrics
      # Keep the tenant's namespace and pod on the series that name them.
      honorLabels: true
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_label_hami_io_scheduler_role]
          targetLabel: role
      # Every replica reports every card. Take HAMi's series from the leader alone, as its dashboards expect.
      metricRelabelings:
        - action: keep
          sourceLabels: [role, __name__]
          regex: leader;.*|.*;(hami_extender|process)_.*

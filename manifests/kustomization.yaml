apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - base

images:
  # Build the Dockerfile, push the image where your nodes can pull it, and name it here.
  - name: hami-extender
    newName: hami-extender
    newTag: 0.1.0
  # Keep kube-scheduler at your API server's minor version.
  - name: registry.k8s.io/kube-scheduler
    newTag: v1.34.3

# Add the overlays that you want, in any combination. docs/install.md says what each one needs.
components:
  # - overlays/admission-policy
  # - overlays/cert-manager
  # - overlays/device-config
  # - overlays/monitoring
  # - overlays/preemption

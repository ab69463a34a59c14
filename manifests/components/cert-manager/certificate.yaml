# The API server trusts a long-lived CA, so that renewing the serving certificate interrupts nothing.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: hami-extender-self-signed
  namespace: kube-system
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: hami-extender-ca
  namespace: kube-system
spec:
  isCA: true
  commonName: hami-extender-ca
  secretName: hami-extender-ca
  duration: 87600h
  # With the same key, certificates issued before the CA's own renewal stay trusted.
  privateKey: {rotationPolicy: Never}
  issuerRef: {name: hami-extender-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: hami-extender-ca
  namespace: kube-system
spec:
  ca: {secretName: hami-extender-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: hami-extender
  namespace: kube-system
spec:
  dnsNames: [hami-extender.kube-system.svc]
  secretName: hami-extender-tls
  issuerRef: {name: hami-extender-ca}

# Written by bootlet, which replaces any edit. Only the profile cis uses it. A namespace's own labels override these levels.
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: PodSecurity
    configuration:
      apiVersion: pod-security.admission.config.k8s.io/v1
      kind: PodSecurityConfiguration
      defaults:
        enforce: restricted
        audit: restricted
        warn: restricted
      exemptions:
        namespaces: [kube-system]

apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: strict}
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}]
    resourceRules:
      - apiGroups: ["", apps, batch]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods, services, configmaps, deployments, replicasets, statefulsets, jobs]
  validations:
    - expression: "has(object.metadata.labels) && 'team' in object.metadata.labels"
      message: every object needs the label team
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: strict}
spec:
  policyName: strict
  validationActions: [Deny]

# A kubelet registers its Node whenever it starts, so a removed node would come back.
# bootlet node remove writes this policy. It is not among the rendered manifests.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ .Policy }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [CREATE]}
  matchConditions:
    - name: by-a-node
      expression: request.userInfo.username.startsWith({{ quote .UserPrefix }})
  variables:
    - name: {{ .Variable }}
      expression: {{ quote .List }}
  validations:
    # bootlet join sets the annotation, and a kubelet does not.
    - expression: >-
        !(object.metadata.name in variables.{{ .Variable }}) ||
        (has(object.metadata.annotations) && {{ quote .Annotation }} in object.metadata.annotations)
      # After Forbidden a kubelet reads its Node instead, so one that has joined again carries on.
      reason: Forbidden
      message: this node was removed from the cluster; run 'bootlet reset' on it, and then join it again

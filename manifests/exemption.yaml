# The match condition that takes bootlet's own pods out of one admission webhook or policy.
# It is not among the rendered manifests. Each exempt request is chosen by who sends it, which no pod can claim.
# An expression that fails would refuse the request, so each field that may be absent is tested with has().
expression: |-
  !(
    has(request.namespace) && request.namespace == 'kube-system' && (
      request.resource.resource == 'pods' && request.operation == 'CREATE' && !has(request.subResource)
      ? request.userInfo.username == '{{ .DaemonSetController }}' &&
        has(object.metadata.generateName) && object.metadata.generateName.matches('^({{ .DaemonSets }})-$') &&
        !(has(object.metadata.annotations) && '{{ .AskAnnotation }}' in object.metadata.annotations &&
          object.metadata.annotations['{{ .AskAnnotation }}'] == {{ quote .Hook }})
      : request.resource.resource in ['pods', 'daemonsets', 'controllerrevisions']
      ? has(request.name) && request.name.matches('^({{ .DaemonSets }})(-[a-z0-9]+)?$') &&
        (request.userInfo.username in ['{{ .DaemonSetController }}', 'system:kube-scheduler', '{{ .Controller }}'] ||
          request.userInfo.username.startsWith('system:node:'))
      : request.resource.resource == 'leases'
      ? request.userInfo.username in ['system:kube-controller-manager', 'system:kube-scheduler', '{{ .Controller }}']
      : request.resource.resource == 'serviceaccounts' && has(request.subResource) &&
        (request.userInfo.username == 'system:kube-controller-manager' ||
          request.userInfo.username.startsWith('system:node:') && request.name in ['bootlet-controller', 'kube-proxy'])
    ) ||
    request.resource.resource == 'selfsubjectaccessreviews' &&
      request.userInfo.username in ['system:kube-controller-manager', 'system:kube-scheduler']
{{- with .RecoveringNode }} ||
    request.userInfo.username == '{{ $.RecoveryUser }}' && has(request.userInfo.groups) && 'system:masters' in request.userInfo.groups ||
    request.userInfo.username == {{ quote (print "system:node:" .) }} && request.resource.resource in ['nodes', 'leases'] ||
    has(request.namespace) && request.namespace == '{{ $.CanaryNamespace }}' &&
      request.userInfo.username in ['{{ $.DaemonSetController }}', 'system:kube-scheduler'] &&
      (request.resource.resource != 'pods' || has(request.subResource))
{{- end }}
  )

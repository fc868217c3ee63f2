package apply

const (
	extensionsGroup   = "apiextensions.k8s.io"
	registrationGroup = "apiregistration.k8s.io"
)

// Stages, in the order in which they are applied.
const (
	definitions = iota
	settings
	workloads
	// interceptors are webhooks and APIServices. They come last: until their pods run, the requests that they match fail.
	interceptors
	stageCount
)

// PrecedesWorkloads reports whether the object is applied before workloads, as Namespaces, CRDs, RBAC and ConfigMaps are.
func (o Object) PrecedesWorkloads() bool { return stageOf(o) < workloads }

func stageOf(object Object) int {
	kind := object.GroupVersionKind()
	switch kind.Group {
	case extensionsGroup:
		return definitions
	case "rbac.authorization.k8s.io", "scheduling.k8s.io", "storage.k8s.io", "node.k8s.io":
		return settings
	case "admissionregistration.k8s.io", registrationGroup:
		return interceptors
	case "":
		switch kind.Kind {
		case "Namespace":
			return definitions
		case "ServiceAccount", "ConfigMap", "Secret", "LimitRange", "ResourceQuota":
			return settings
		case "Service":
			// A Service that asks for an address must have it before another is given it by chance.
			if spec, ok := object.Object["spec"].(map[string]any); ok && spec["clusterIP"] != nil {
				return settings
			}
		}
	}
	return workloads
}

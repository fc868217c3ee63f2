package podcopy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
)

// resolveEnv rewrites a container so that it gets the same environment without the API. Values from Secrets and ConfigMaps go
// into a file and not into the manifest, since its mirror pod shows that to anyone who can read pods.
func (c *Copy) resolveEnv(container *corev1.Container, original *corev1.Pod, details cri.Details) error {
	resolved := map[string]string{}
	for _, entry := range details.Env {
		name, value, _ := strings.Cut(entry, "=")
		resolved[name] = value
	}
	imported := importedEnv(container, resolved)
	container.Env = slices.Concat(
		apiServerEnv(container, resolved, imported),
		slices.DeleteFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == names.ProvenEnv }),
		[]corev1.EnvVar{{Name: names.ProvenEnv, Value: "true"}})

	if len(container.EnvFrom) > 0 || slices.ContainsFunc(container.Env, isFromSecretOrConfigMap) {
		if len(resolved) == 0 {
			return missingEnvError(original, container.Name)
		}
		if err := c.wrapCommands(container, withEnvVariables(container.Env, resolved, imported), details); err != nil {
			return err
		}
		container.EnvFrom, container.Env = nil, slices.DeleteFunc(container.Env, isFromSecretOrConfigMap)
	}
	for i, variable := range container.Env {
		if from := variable.ValueFrom; from != nil && from.FieldRef != nil {
			if value, ok := identityField(original, from.FieldRef.FieldPath); ok {
				container.Env[i] = corev1.EnvVar{Name: variable.Name, Value: cmdline.Escape(value)}
			}
		}
	}
	return nil
}

func isFromSecretOrConfigMap(variable corev1.EnvVar) bool {
	from := variable.ValueFrom
	return from != nil && (from.SecretKeyRef != nil || from.ConfigMapKeyRef != nil)
}

func declaresEnv(container *corev1.Container, name string) bool {
	return slices.ContainsFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == name })
}

// importedEnv returns the resolved variables that may have come from envFrom. The runtime does not tell such
// variables from the image's, and setting those again does no harm.
func importedEnv(container *corev1.Container, resolved map[string]string) map[string]string {
	imported := maps.Clone(resolved)
	maps.DeleteFunc(imported, func(name, _ string) bool {
		return name == "HOSTNAME" || declaresEnv(container, name) ||
			!slices.ContainsFunc(container.EnvFrom, func(from corev1.EnvFromSource) bool { return strings.HasPrefix(name, from.Prefix) })
	})
	return imported
}

// apiServerEnv returns the variables through which in-cluster clients find the API server. A kubelet that has
// not reached the API does not set them.
func apiServerEnv(container *corev1.Container, resolved, imported map[string]string) []corev1.EnvVar {
	var env []corev1.EnvVar
	for _, name := range []string{"KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"} {
		if resolved[name] != "" && imported[name] == "" && !declaresEnv(container, name) {
			env = append(env, corev1.EnvVar{Name: name, Value: cmdline.Escape(resolved[name])})
		}
	}
	return env
}

// withEnvVariables returns the variables for `bootlet internal with-env`, in an order in which it resolves them as the kubelet did.
func withEnvVariables(declared []corev1.EnvVar, resolved, imported map[string]string) cmdline.Env {
	var env cmdline.Env
	for _, name := range slices.Sorted(maps.Keys(imported)) {
		env = append(env, cmdline.Variable{Name: name, Value: cmdline.Escape(imported[name])})
	}
	for _, variable := range declared {
		switch {
		// The earlier value of a variable that refers to itself is not known, so its resolved value is used.
		case isFromSecretOrConfigMap(variable), strings.Contains(variable.Value, "$("+variable.Name+")"):
			if value, set := resolved[variable.Name]; set {
				env = append(env, cmdline.Variable{Name: variable.Name, Value: cmdline.Escape(value)})
			}
		default:
			env = append(env, cmdline.Variable{Name: variable.Name, Value: variable.Value, Inherited: variable.ValueFrom != nil})
		}
	}
	return env
}

// identityField returns the value of a downward API field that would differ in the static pod. The kubelet
// resolves the other fields, such as status.hostIP, without the API.
func identityField(pod *corev1.Pod, path string) (string, bool) {
	field, key, _ := strings.Cut(strings.TrimSuffix(path, "']"), "['")
	switch field {
	case "metadata.name":
		return pod.Name, true
	case "metadata.uid":
		return string(pod.UID), true
	case "metadata.labels":
		return pod.Labels[key], true
	case "metadata.annotations":
		return pod.Annotations[key], true
	case "spec.serviceAccountName":
		return pod.Spec.ServiceAccountName, true
	}
	return "", false
}

// missingEnvError returns the error for a container whose environment the runtime does not report. For an init
// container that is permanent, since it does not run again.
func missingEnvError(pod *corev1.Pod, name string) error {
	if slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == name && c.RestartPolicy == nil }) {
		return Unsupportedf("the runtime no longer has init container %q, whose environment is needed: delete the pod to run it again", name)
	}
	return fmt.Errorf("the runtime does not show the environment of container %q", name)
}

package pivot

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8sruntime "k8s.io/apimachinery/pkg/runtime"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/feature/preflight"
	"github.com/bootlet/bootlet/pkg/internal/system/apply"
)

// AdaptManifests adds the kubelet's checksum and this host's DNS situation to the objects.
// Rendering cannot, since it is offline and may run elsewhere.
func AdaptManifests(objects []apply.Object, kubelet nodestate.Revision, host preflight.HostInfo) error {
	for _, object := range objects {
		var err error
		switch id := object.GetKind() + " " + object.GetNamespace() + "/" + object.GetName(); {
		case id == "DaemonSet "+names.Namespace+"/"+names.Kubelet:
			err = pinChecksum(object.Unstructured, kubelet)
		case id == "ConfigMap "+names.Namespace+"/coredns" && host.NoUpstream:
			err = manifest.DropForwarding(object.Unstructured)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", object, err)
		}
	}
	return nil
}

// pinChecksum adds the installed kubelet's checksum to its DaemonSet, unless that has a checksum or names another version.
func pinChecksum(object *unstructured.Unstructured, kubelet nodestate.Revision) error {
	var set appsv1.DaemonSet
	if err := k8sruntime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &set); err != nil {
		return err
	}
	variable := nodestate.SHA256EnvPrefix + strings.ToUpper(runtime.GOARCH)
	containers := set.Spec.Template.Spec.Containers
	if len(containers) == 0 || !slices.Contains(containers[0].Env, corev1.EnvVar{Name: nodestate.VersionEnv, Value: kubelet.Version}) ||
		slices.ContainsFunc(containers[0].Env, func(v corev1.EnvVar) bool { return v.Name == variable }) {
		return nil
	}
	containers[0].Env = append(containers[0].Env, corev1.EnvVar{Name: variable, Value: kubelet.SHA256})
	pinned, err := k8sruntime.DefaultUnstructuredConverter.ToUnstructured(&set)
	if err != nil {
		return err
	}
	delete(pinned, "status")
	object.Object = pinned
	return nil
}

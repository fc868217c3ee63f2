// Package ownobjects brings the resource definitions and rights that bootlet needs up to the running release.
// An upgrade of bootlet replaces only its binary, and the controller may not widen its own rights.
package ownobjects

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/system/apply"
)

// versionAnnotation, on the controller's ServiceAccount, numbers the set of objects. A cluster without it has version 1.
const versionAnnotation = "bootlet.io/objects-version"

// set is one release's objects.
type set struct {
	// marker is the controller's ServiceAccount.
	marker apply.Object
	others []apply.Object
}

// load leaves out workloads and ConfigMaps, which hold users' edits, and the rights of joining hosts, which a user may have withdrawn.
func load(adopted bool) (s set, err error) {
	files := []string{"operations.yaml", "bootlet-controller.yaml", "access.yaml", "controller-access.yaml"}
	if adopted {
		files = []string{"operations.yaml", "bootlet-controller.yaml", "adopted-access.yaml"}
	}
	kinds := []string{"CustomResourceDefinition", "Namespace", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"}
	// Only the workloads use the empty values.
	values := struct {
		Adopted  bool
		Images   struct{ Pause string }
		APIHosts string
	}{Adopted: adopted}
	for _, name := range files {
		text, err := manifest.Fill(name, values)
		if err != nil {
			return s, err
		}
		objects, err := apply.Parse(name, text)
		if err != nil {
			return s, err
		}
		for _, object := range objects {
			if object.GetKind() == "ServiceAccount" && object.GetName() == names.Controller {
				s.marker = object
			} else if slices.Contains(kinds, object.GetKind()) {
				s.others = append(s.others, object)
			}
		}
	}
	return s, nil
}

func versionOf(object metav1.Object) int {
	version, _ := strconv.Atoi(object.GetAnnotations()[versionAnnotation])
	return max(version, 1)
}

// applyIfNewer never goes back, so nodes of different releases do not undo each other's work.
func (s set) applyIfNewer(ctx context.Context, admin *rest.Config) error {
	client, err := kubernetes.NewForConfig(admin)
	if err != nil {
		return err
	}
	live, err := client.CoreV1().ServiceAccounts(names.Namespace).Get(ctx, names.Controller, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("read the version of bootlet's objects: %w", err)
	}
	if versionOf(live) >= versionOf(s.marker) {
		return nil
	}
	if err := apply.Apply(ctx, admin, s.others, nil); err != nil {
		return err
	}
	// The version is written last, so that an update which is cut short is made again.
	return apply.Apply(ctx, admin, []apply.Object{s.marker}, nil)
}

// Package ownobjects updates bootlet's CustomResourceDefinitions and RBAC objects to those of the running release.
// An upgrade of bootlet replaces only its binary, and the controller may not widen its own rights.
package ownobjects

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/system/apply"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// versionAnnotation, on the controller's ServiceAccount, numbers the set of objects. A cluster without it has version 1.
const versionAnnotation = "bootlet.io/objects-version"

// objectSet holds the resource definitions and RBAC objects of this release.
type objectSet struct {
	// marker is the controller's ServiceAccount, which carries versionAnnotation.
	marker apply.Object
	others []apply.Object
}

// loadObjects renders this release's objects.
// It leaves out workloads and the ConfigMaps that hold users' edits, and the rights of joining hosts, which a user may have withdrawn.
func loadObjects(adopted bool) (s objectSet, err error) {
	files := []string{"operations.yaml", "bootlet-controller.yaml", "probe-access.yaml", "access.yaml", "controller-access.yaml"}
	if adopted {
		files = []string{"operations.yaml", "bootlet-controller.yaml", "probe-access.yaml", "adopted-access.yaml"}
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
			} else if slices.Contains(kinds, object.GetKind()) || object.GetName() == names.AddonsConfigMap {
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

// applyIfNewer applies the objects if their version is higher than the cluster's, so that nodes of different releases do not undo each
// other's work.
func (s objectSet) applyIfNewer(ctx context.Context, admin *rest.Config) error {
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
	// The version is written last, so that an interrupted update is repeated.
	return apply.Apply(ctx, admin, []apply.Object{s.marker}, nil)
}

const (
	retryEvery     = 2 * time.Second
	attemptTimeout = 30 * time.Second
	updateTimeout  = 5 * time.Minute
)

// Update applies this release's objects, unless the cluster has them or later ones. It does nothing on a worker.
func Update(ctx context.Context, node nodestate.Node, settings nodestate.Settings) error {
	if _, err := os.Stat(node.Path(nodestate.AdminKubeconfig)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	objects, err := loadObjects(settings.Adopted())
	if err != nil {
		return err
	}
	retry := wait.Options{Interval: retryEvery, Timeout: updateTimeout}
	return retry.Until(ctx, "bootlet's resource definitions and rights to be updated", func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		if !isInstalledBuild() {
			return errors.New("this bootlet has not passed its trial")
		}
		own, err := kube.Config(node.Path(nodestate.KubeletKubeconfig))
		if err != nil {
			return err
		}
		if controlPlane, err := isControlPlane(ctx, node, settings, own); err != nil || !controlPlane {
			return err
		}
		admin, err := kube.AdminConfig(node, own.Host)
		if err != nil {
			return err
		}
		return objects.applyIfNewer(ctx, admin)
	})
}

// isInstalledBuild reports whether this process runs the node's installed bootlet, with no trial under way.
// A build that may still be rolled back must not change any object.
func isInstalledBuild() bool {
	self, selfErr := os.Stat("/proc/self/exe")
	installed, err := os.Stat(nodestate.Binary)
	return selfErr == nil && err == nil && os.SameFile(self, installed) && host.Program() == nodestate.Binary
}

// isControlPlane reports whether this is a control-plane node. A worker must not use an admin.conf that someone has copied there.
func isControlPlane(ctx context.Context, node nodestate.Node, settings nodestate.Settings, own *rest.Config) (bool, error) {
	if !settings.Adopted() {
		setup, err := node.Setup()
		return setup.Role() != nodestate.Worker, err
	}
	client, err := kubernetes.NewForConfig(own)
	if err != nil {
		return false, err
	}
	object, err := client.CoreV1().Nodes().Get(ctx, settings.Name, metav1.GetOptions{})
	return err == nil && names.IsControlPlane(object.Labels), err
}

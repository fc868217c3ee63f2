package upgrade

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
)

// Change is an object that bootlet renders differently for two settings.
type Change struct {
	APIVersion, Kind, Namespace, Name string

	before, after object
}

// String names the object, and shows nothing of its content.
func (c Change) String() string {
	return c.Kind + " " + strings.TrimPrefix(c.Namespace+"/"+c.Name, "/")
}

// Changes lists the objects, except Secrets, that render differently for two settings, in the order in which an upgrade writes them.
func Changes(before, after config.Cluster) ([]Change, error) {
	old, err := renderObjects(before)
	if err != nil {
		return nil, fmt.Errorf("the present settings: %w", err)
	}
	now, err := renderObjects(after)
	if err != nil {
		return nil, err
	}
	var changes []Change
	for _, name := range keysOf(old, now) {
		change := now[name]
		change.before = old[name].after
		// A step of its own adds or removes kube-proxy and CoreDNS.
		if change.before != nil && change.after != nil && !same(change.before, change.after) {
			changes = append(changes, change)
		}
	}
	// The sort by name has put each ConfigMap before the DaemonSet or Deployment that reads it.
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(a.position(), b.position()) })
	return changes, nil
}

// renderObjects renders a cluster's objects, except Secrets, cluster-info and the optional add-ons, which have their own steps.
// Each is a Change with only after set, keyed by its String.
func renderObjects(cluster config.Cluster) (map[string]Change, error) {
	objects, err := manifest.Objects(cluster, nil)
	all := map[string]Change{}
	for _, o := range objects {
		if o.GetKind() != "Secret" && o.GetName() != names.ClusterInfoConfigMap && !manifest.IsAddon(o) {
			change := Change{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName(), after: o.Object}
			all[change.String()] = change
		}
	}
	return all, err
}

// position returns the object's position in an upgrade. API servers go first and kubelets last, so no component is newer than the API.
func (c Change) position() int {
	first := []string{names.APIServer, names.ControllerManager, names.Scheduler, "kube-proxy", "coredns", names.Controller}
	if i := slices.Index(first, c.Name); i >= 0 {
		return i
	}
	if c.isKubelet() {
		return len(first) + 1
	}
	return len(first)
}

func (c Change) isKubelet() bool { return c.Kind == "DaemonSet" && c.Name == names.Kubelet }

// EtcdChanges reports whether etcd's static pod differs between two settings. An external etcd has no such pod.
func EtcdChanges(before, after config.Cluster) (bool, error) {
	if before.Etcd.External != nil || after.Etcd.External != nil {
		return false, nil
	}
	old, err := manifest.EtcdPod(before)
	if err != nil {
		return false, fmt.Errorf("the present settings: %w", err)
	}
	now, err := manifest.EtcdPod(after)
	return err == nil && !bytes.Equal(old, now), err
}

// keysOf lists the keys that either map has, in order.
func keysOf[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

package kubeletadmin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// ApplyConfig writes the file's text, with its comments, to the ConfigMap named layer, and waits for the rollout.
func (a Admin) ApplyConfig(ctx context.Context, layer string, file ConfigFile, wait Wait) error {
	view, err := a.readAndCheckLayer(ctx, layer, file)
	if err != nil {
		return err
	}
	if err := a.prepareLayerDrains(ctx, view, layer, file); err != nil {
		return err
	}
	configMaps := a.Client.CoreV1().ConfigMaps(names.Namespace)
	err = retryOnConflict(func() error {
		configMap, err := configMaps.Get(ctx, layer, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			_, err = configMaps.Create(ctx, &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Name: layer}, Data: map[string]string{rollout.ConfigKey: file.text},
			}, metav1.CreateOptions{})
			return err
		} else if err != nil {
			return err
		}
		if configMap.Data == nil {
			configMap.Data = map[string]string{}
		}
		configMap.Data[rollout.ConfigKey] = file.text
		delete(configMap.BinaryData, rollout.ConfigKey)
		_, err = configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot write ConfigMap %s: %w", layer, err)
	}
	a.printf("ConfigMap %s is written", layer)
	return a.followRollout(ctx, view, wait, view.layerGoal(layer, file.config))
}

// DeleteConfig deletes the ConfigMap named layer, even if its node is gone, and waits for the rollout.
func (a Admin) DeleteConfig(ctx context.Context, layer string, wait Wait) error {
	view, err := a.readManagedCluster(ctx)
	if err != nil {
		return err
	}
	if err := a.prepareLayerDrains(ctx, view, layer, ConfigFile{}); err != nil {
		return err
	}
	switch err := a.Client.CoreV1().ConfigMaps(names.Namespace).Delete(ctx, layer, metav1.DeleteOptions{}); {
	case apierrors.IsNotFound(err):
		a.printf("there is no ConfigMap %s", layer)
	case err != nil:
		return fmt.Errorf("cannot delete ConfigMap %s: %w", layer, err)
	default:
		a.printf("ConfigMap %s is deleted", layer)
	}
	return a.followRollout(ctx, view, wait, view.layerGoal(layer, nil))
}

// readAndCheckLayer reads the cluster, and checks that file can become the ConfigMap named layer.
// It refuses the ConfigMap of a node that does not exist, and a config that one of the nodes' kubelet versions does not support.
func (a Admin) readAndCheckLayer(ctx context.Context, layer string, file ConfigFile) (clusterView, error) {
	view, err := a.readManagedCluster(ctx)
	if err != nil {
		return view, err
	}
	if pool, ok := strings.CutPrefix(layer, names.PoolPrefix); ok {
		a.warnOfEmptyPool(view, pool)
	}
	if name, ok := strings.CutPrefix(layer, names.NodePrefix); ok {
		node, err := view.node(name)
		if err != nil {
			return view, err
		}
		if view.daemonSetFor(node) == nil {
			a.logf("! no kubelet DaemonSet selects node %s, so no config reaches it yet", name)
		}
	}
	return view, view.checkLayerVersions(rollout.Layer{Name: layer, Config: file.config})
}

// checkLayerVersions checks a config against each kubelet version that would read it. Each error names one node of that version.
func (view clusterView) checkLayerVersions(layer rollout.Layer) error {
	var errs []error
	checked := map[string]bool{}
	for _, n := range view.nodeRollouts() {
		version := cmp.Or(n.wantedVersion(), n.runningVersion())
		if n.set == nil || checked[version] || !slices.Contains(rollout.LayerNames(n.node), layer.Name) {
			continue
		}
		checked[version] = true
		if err := view.cluster.CheckVersion(layer, version); err != nil {
			errs = append(errs, fmt.Errorf("ConfigMap %s does not suit node %s\n%w", layer.Name, n.node.Name, err))
		}
	}
	return errors.Join(errs...)
}

func (view clusterView) node(name string) (*corev1.Node, error) {
	if node := findByName(view.objects.Nodes, name); node != nil {
		return node, nil
	}
	return nil, hint.Errorf("there is no node %s", name).Fix("'kubectl get nodes' lists the names")
}

// layerGoal returns the goal that every node which reads a ConfigMap runs with config. view is the cluster before the change.
func (view clusterView) layerGoal(layer string, config []byte) rolloutGoal {
	g := rolloutGoal{
		includes: func(n nodeRollout) bool { return slices.Contains(rollout.LayerNames(n.node), layer) },
		superseded: func(now clusterView) error {
			if !bytes.Equal(now.cluster.Layers[layer].Config, config) {
				return fmt.Errorf("someone has since changed ConfigMap %s", layer)
			}
			return nil
		},
	}
	flag := poolFlag(layer)
	if node, ok := strings.CutPrefix(layer, names.NodePrefix); ok {
		flag = " --node " + node
	}
	switch before := view.cluster.Layers[layer].Config; {
	case bytes.Equal(before, config): // the config before this one is not known
	case before == nil:
		g.revert = "revert with 'bootlet kubelet config delete" + flag + "'"
	default:
		quoted := strings.ReplaceAll(string(before), "'", `'\''`)
		g.revert = fmt.Sprintf("revert with: printf %%s '%s' | bootlet kubelet config apply -f -%s", quoted, flag)
	}
	return g
}

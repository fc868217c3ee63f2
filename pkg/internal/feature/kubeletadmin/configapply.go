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
)

// ApplyConfig writes the ConfigMap named layer, with the user's comments and order, and follows the rollout.
func (a Admin) ApplyConfig(ctx context.Context, layer string, file ConfigFile, wait Wait) error {
	s, err := a.surveyLayer(ctx, layer, file)
	if err != nil {
		return err
	}
	if err := a.prepareLayerDrains(ctx, s, layer, file); err != nil {
		return err
	}
	configMaps := a.Client.CoreV1().ConfigMaps(names.Namespace)
	err = persist(func() error {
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
	a.say("ConfigMap %s is written", layer)
	return a.follow(ctx, s, wait, s.layerGoal(layer, file.config))
}

// DeleteConfig removes the ConfigMap named layer, even that of a node which is gone, and follows the rollout.
func (a Admin) DeleteConfig(ctx context.Context, layer string, wait Wait) error {
	s, err := a.survey(ctx)
	if err != nil {
		return err
	}
	if err := a.prepareLayerDrains(ctx, s, layer, ConfigFile{}); err != nil {
		return err
	}
	switch err := a.Client.CoreV1().ConfigMaps(names.Namespace).Delete(ctx, layer, metav1.DeleteOptions{}); {
	case apierrors.IsNotFound(err):
		a.say("there is no ConfigMap %s", layer)
	case err != nil:
		return fmt.Errorf("cannot delete ConfigMap %s: %w", layer, err)
	default:
		a.say("ConfigMap %s is deleted", layer)
	}
	return a.follow(ctx, s, wait, s.layerGoal(layer, nil))
}

// surveyLayer refuses the ConfigMap of a node that does not exist, and a file that one of its nodes' kubelets would not follow.
func (a Admin) surveyLayer(ctx context.Context, layer string, file ConfigFile) (snapshot, error) {
	s, err := a.survey(ctx)
	if err != nil {
		return s, err
	}
	if pool, ok := strings.CutPrefix(layer, names.PoolPrefix); ok {
		a.warnOfEmptyPool(s, pool)
	}
	if name, ok := strings.CutPrefix(layer, names.NodePrefix); ok {
		node, err := s.node(name)
		if err != nil {
			return s, err
		}
		if s.setFor(node) == nil {
			a.log("! no kubelet DaemonSet selects node %s, so no config reaches it yet", name)
		}
	}
	return s, s.checkVersions(rollout.Layer{Name: layer, Config: file.config})
}

// checkVersions names the first node of each version that lacks something.
func (s snapshot) checkVersions(layer rollout.Layer) error {
	var errs []error
	checked := map[string]bool{}
	for _, n := range s.standings() {
		version := cmp.Or(n.wanted(), n.running())
		if n.set == nil || checked[version] || !slices.Contains(rollout.LayerNames(n.node), layer.Name) {
			continue
		}
		checked[version] = true
		if err := s.cluster.CheckVersion(layer, version); err != nil {
			errs = append(errs, fmt.Errorf("ConfigMap %s does not suit node %s\n%w", layer.Name, n.node.Name, err))
		}
	}
	return errors.Join(errs...)
}

func (s snapshot) node(name string) (*corev1.Node, error) {
	if node := named(s.objects.Nodes, name); node != nil {
		return node, nil
	}
	return nil, fmt.Errorf("there is no node %s\n'kubectl get nodes' lists the names", name)
}

// layerGoal is that the nodes which read a ConfigMap run it with that config. s is the cluster before the change.
func (s snapshot) layerGoal(layer string, config []byte) goal {
	g := goal{
		covers: func(n standing) bool { return slices.Contains(rollout.LayerNames(n.node), layer) },
		overtaken: func(now snapshot) error {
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
	switch before := s.cluster.Layers[layer].Config; {
	case bytes.Equal(before, config): // what came before that is not known
	case before == nil:
		g.revert = "revert with 'bootlet kubelet config delete" + flag + "'"
	default:
		g.revert = fmt.Sprintf("revert with: printf %%s '%s' | bootlet kubelet config apply -f -%s", strings.ReplaceAll(string(before), "'", `'\''`), flag)
	}
	return g
}

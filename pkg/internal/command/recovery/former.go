package recovery

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/command/removenode"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// keepFormerOut prepares for the boot of a former control-plane node: it is told to stand down, and cannot register before it has.
func (r *run) keepFormerOut(ctx context.Context, step *ui.Step, former []corev1.Node) error {
	// Users can edit the policy, so a failure to change it must not end a recovery.
	if err := removenode.Unbar(ctx, r.Client, r.Settings.Name); err != nil {
		step.Warn("if this node's name was removed from the cluster, it cannot register: " + err.Error())
	}
	// The backup's node is not among the former ones if this host has taken its name.
	addresses := []string{r.contents.Address}
	for _, n := range former {
		addresses = append(addresses, kubeobject.InternalIP(&n))
		if err := removenode.Bar(ctx, r.Client, n.Name); err != nil {
			step.Warn("node " + n.Name + " may register again when it boots: " + err.Error())
		}
	}
	return publishFormerServers(ctx, r.Client, addresses, r.Settings.Addresses)
}

// publishFormerServers adds to the addresses that earlier recoveries have published, and takes this node's own out.
func publishFormerServers(ctx context.Context, client kubernetes.Interface, former, own []string) error {
	configMaps := client.CoreV1().ConfigMaps(names.Namespace)
	published, err := configMaps.Get(ctx, names.ServersConfigMap, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		published = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: names.ServersConfigMap}}
		published, err = configMaps.Create(ctx, published, metav1.CreateOptions{})
	}
	if err != nil {
		return err
	}
	all := slices.DeleteFunc(slices.Concat(nodestate.FormerServers(published), former), func(address string) bool {
		return address == "" || slices.Contains(own, address)
	})
	text, err := json.Marshal(slices.Compact(slices.Sorted(slices.Values(all))))
	if err != nil {
		return err
	}
	if published.Data == nil {
		published.Data = map[string]string{}
	}
	published.Data[nodestate.FormerServersKey] = string(text)
	if len(all) == 0 {
		delete(published.Data, nodestate.FormerServersKey)
	}
	_, err = configMaps.Update(ctx, published, metav1.UpdateOptions{})
	return err
}

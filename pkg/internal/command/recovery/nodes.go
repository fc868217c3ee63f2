package recovery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/command/removenode"
	"github.com/bootlet/bootlet/pkg/internal/core/operation"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/system/opclient"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// deleteFormerNodes deletes the control-plane Nodes that are no longer etcd's members, and their pods, which the API still
// shows as Running. It keeps a copy of each Node.
func (r *recoverer) deleteFormerNodes(ctx context.Context, step *ui.Step) error {
	if r.journal.Etcd == keepEtcd || r.journal.FormerNodesDeleted {
		return nil
	}
	others := metav1.ListOptions{LabelSelector: names.ControlPlaneLabel, FieldSelector: "metadata.name!=" + r.Settings.Name}
	former, err := r.Client.CoreV1().Nodes().List(ctx, others)
	if err != nil {
		return err
	}
	if err := r.blockFormerNodes(ctx, step, former.Items); err != nil {
		return err
	}
	kept := r.Node.Path(r.journal.replacedDir(), "nodes")
	for _, n := range former.Items {
		manifest, err := yaml.Marshal(n)
		if err := errors.Join(err, fsutil.WriteFile(filepath.Join(kept, n.Name+".yaml"), manifest, 0o600)); err != nil {
			return err
		}
		if err := kube.IgnoreNotFound(r.Client.CoreV1().Nodes().Delete(ctx, n.Name, metav1.DeleteOptions{})); err != nil {
			return err
		}
		step.Warn("the control-plane node " + n.Name + " has left the cluster")
	}
	gone, _ := os.ReadDir(kept) // an interrupted run may have deleted some
	for _, entry := range gone {
		onNode := metav1.ListOptions{FieldSelector: "spec.nodeName=" + strings.TrimSuffix(entry.Name(), ".yaml")}
		if err := r.deletePods(ctx, "", onNode, true); err != nil {
			return err
		}
	}
	r.journal.FormerNodesDeleted = true
	return r.writeJournal()
}

// repairOwnNode gives this host's Node its current addresses before a pod can read them.
// It creates no Node, and deletes one with no allocatable pods: a kubelet that finds such a Node rejects every pod, etcd too.
func (r *recoverer) repairOwnNode(ctx context.Context, _ *ui.Step) error {
	nodes := r.Client.CoreV1().Nodes()
	own, err := nodes.Get(ctx, r.Settings.Name, metav1.GetOptions{})
	switch {
	case err != nil:
		return kube.IgnoreNotFound(err)
	case own.Status.Allocatable.Pods().IsZero():
		return nodes.Delete(ctx, own.Name, metav1.DeleteOptions{})
	case kubeobject.InternalIP(own) == r.Cluster.AdvertiseAddress():
		return nil
	}
	own.Status.Addresses = nil
	for _, address := range r.Settings.Addresses {
		own.Status.Addresses = append(own.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: address})
	}
	_, err = nodes.UpdateStatus(ctx, own, metav1.UpdateOptions{})
	return err
}

// publishAddresses updates the list of API servers and cluster-info.
// The controller would, but cannot start while this node's proxy forwards to the old addresses.
func (r *recoverer) publishAddresses(ctx context.Context, step *ui.Step) error {
	if err := kube.PublishServers(ctx, r.Client, r.Cluster.AdvertiseAddress()); err != nil {
		return err
	}
	err := kube.EditClusterInfo(ctx, r.Client, func(cluster *clientcmdapi.Cluster) { cluster.Server = r.Cluster.APIServerURL() })
	// Only hosts that join need it, so it does not hold up a recovery.
	if errors.Is(err, kube.ErrBadClusterInfo) {
		step.Warn(err.Error())
		return nil
	}
	return err
}

// haltOperations fails or pauses each unfinished Operation, since one of them may have broken the cluster.
func (r *recoverer) haltOperations(ctx context.Context, step *ui.Step) error {
	client, err := opclient.New(r.Admin)
	if err != nil {
		return err
	}
	all, err := client.List(ctx)
	if err != nil {
		return kube.IgnoreNotFound(err)
	}
	for _, op := range all {
		if op.Status.Phase.Ended() {
			continue
		}
		if i := op.Status.CurrentStep(); i < len(op.Status.Steps) && op.Status.Steps[i].State == v1alpha1.StateRunning {
			op.Status.Steps[i].State, op.Status.Steps[i].Message = v1alpha1.StateFailed, operation.HaltedByRecovery
			err = client.UpdateStatus(ctx, op)
		} else if op.Status.Phase != v1alpha1.Failed {
			_, err = client.SetControls(ctx, op.Name, v1alpha1.Controls{Paused: new(true)})
		}
		if err != nil {
			return err
		}
		step.Warn(fmt.Sprintf("Operation %s is halted: see 'bootlet operation status %[1]s'", op.Name))
	}
	return client.DeleteNodeSteps(ctx)
}

// blockFormerNodes keeps the former control-plane nodes from registering, and publishes their addresses, so that each is
// told to stop its control plane when it boots.
func (r *recoverer) blockFormerNodes(ctx context.Context, step *ui.Step, former []corev1.Node) error {
	// Users can edit the policy, so a failure to change it must not end a recovery.
	if err := removenode.AllowRegistration(ctx, r.Client, r.Settings.Name); err != nil {
		step.Warn("if this node's name was removed from the cluster, it cannot register: " + err.Error())
	}
	// The backup's node is not among the former ones if this host has taken its name.
	addresses := []string{r.contents.Address}
	for _, n := range former {
		addresses = append(addresses, kubeobject.InternalIP(&n))
		if err := removenode.BlockRegistration(ctx, r.Client, n.Name); err != nil {
			step.Warn("node " + n.Name + " may register again when it boots: " + err.Error())
		}
	}
	return publishFormerServers(ctx, r.Client, addresses, r.Settings.Addresses)
}

// publishFormerServers adds former to the addresses that earlier recoveries have published, and removes this node's own.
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

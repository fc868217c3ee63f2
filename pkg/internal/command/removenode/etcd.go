package removenode

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

// etcdClient is the part of etcd.Client that a removal uses.
type etcdClient interface {
	Members(context.Context) ([]etcd.Member, error)
	HealthOf(context.Context, []etcd.Member) map[uint64]bool
	Remove(ctx context.Context, id uint64) error
}

// host is the machine on which the command runs.
type host interface {
	// identify returns the host's node name and a client from its admin.conf. It fails except for root on a control-plane node.
	identify() (string, kubernetes.Interface, error)
	dialEtcd(addresses []string) (etcdClient, error)
}

type thisHost struct{ node nodestate.Node }

func (h thisHost) identify() (string, kubernetes.Interface, error) {
	if os.Geteuid() != 0 {
		return "", nil, errors.New("only root may use etcd's keys")
	}
	if _, err := os.Stat(h.node.Path(nodestate.AdminKubeconfig)); errors.Is(err, fs.ErrNotExist) {
		return "", nil, errors.New("this host is not a control-plane node")
	}
	settings, err := h.node.Settings()
	if err != nil {
		return "", nil, fmt.Errorf("this host's settings as a node: %w", err)
	}
	client, err := kube.Client(h.node.Path(nodestate.AdminKubeconfig))
	return settings.Name, client, err
}

func (h thisHost) dialEtcd(addresses []string) (etcdClient, error) {
	client, err := etcd.Dial(h.node, addresses...)
	if err != nil {
		return nil, err
	}
	return client, nil
}

// openEtcd connects to etcd and reads its members. It fails unless this host is a control-plane node of the kubeconfig's own cluster.
func (p *Plan) openEtcd(ctx context.Context) error {
	here, local, err := p.host.identify()
	if err != nil {
		return err
	}
	// Clusters may share names and even an authority, but not this UID.
	own, err := local.CoreV1().Namespaces().Get(ctx, names.Namespace, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("this host's own cluster does not answer: %w", err)
	}
	named, err := p.client.CoreV1().Namespaces().Get(ctx, names.Namespace, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if own.UID != named.UID {
		return errors.New("this host belongs to another cluster than the kubeconfig")
	}
	p.localNode = here
	if n := p.node(here); n == nil || !names.IsControlPlane(n.Labels) {
		return fmt.Errorf("this host, %s, is not among the control-plane nodes", here)
	}
	addresses := internalAddresses(*p.node(here))
	for _, n := range p.controlPlaneNodes() {
		addresses = append(addresses, internalAddresses(n)...)
	}
	if p.etcd, err = p.host.dialEtcd(addresses); err != nil {
		return err
	}
	p.members, p.healthy, err = membersWithHealth(ctx, p.etcd)
	return err
}

// membersWithHealth lists etcd's members, and whether each is healthy, by ID.
func membersWithHealth(ctx context.Context, client etcdClient) ([]etcd.Member, map[uint64]bool, error) {
	members, err := client.Members(ctx)
	if err != nil {
		return nil, nil, err
	}
	healthy := client.HealthOf(ctx, members)
	return members, healthy, ctx.Err()
}

package removenode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

const (
	// requestTimeout ends a request to an API server that hangs because its etcd member has just been removed.
	requestTimeout = 10 * time.Second
	surveyTimeout  = time.Minute
)

// Plan is a removal that has passed its checks.
type Plan struct {
	clusterState
	// leaving is the etcd member to remove, if any.
	leaving *etcd.Member
	allow   drain.Allow

	client kubernetes.Interface
	// asNode impersonates the node.
	asNode kubernetes.Interface
	host   host
	etcd   etcdClient
}

// Survey checks that the named node can be removed, and returns the plan. It changes nothing.
func Survey(ctx context.Context, node nodestate.Node, config *rest.Config, name string, allow drain.Allow) (*Plan, error) {
	config = rest.CopyConfig(config)
	config.Timeout = requestTimeout
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	p := &Plan{clusterState: clusterState{name: name, server: server.Hostname()}, allow: allow, host: thisHost{node}}
	if p.client, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.Impersonate = rest.ImpersonationConfig{UserName: names.NodeUserPrefix + name, Groups: []string{names.NodesGroup}}
	if p.asNode, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	if err := p.survey(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

// survey reads the cluster and etcd, decides how the node is removed, and checks that the caller may do that and that the drain can work.
func (p *Plan) survey(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	switch err := p.readCluster(ctx); {
	case apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err):
		return hint.Wrap(err).Fix(useAdmin)
	case errors.Is(err, errBadList):
		return err
	case err != nil:
		return hint.Errorf("the cluster cannot be read: %w", err).
			Fix("if control-plane nodes are down, etcd may have no quorum: bring them back first")
	}
	if p.managesEtcd() {
		p.etcdErr = p.openEtcd(ctx)
	}
	// If this host may use etcd and gets no answer, the node may still have a member.
	if p.etcd != nil && p.etcdErr != nil {
		return hint.Wrap(p.etcdErr).Fix("bring back etcd's quorum, and run this again")
	}
	if p.leaving, err = p.decide(); err != nil || p.node(p.name) == nil {
		return err
	}
	// Every user may ask who it is, so a refusal can only be that of the impersonation.
	_, err = p.asNode.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if apierrors.IsForbidden(err) {
		return hint.Wrap(err).Fix(useAdmin)
	} else if err != nil {
		return fmt.Errorf("the cluster cannot be read as node %s: %w", p.name, err)
	}
	return p.allow.Check(drain.PlanFor(p.name, p.pods))
}

const useAdmin = "use an administrator's kubeconfig, such as a control-plane node's admin.conf"

// readCluster reads the Nodes, the node's pods, the DaemonSets and the blocked names.
func (p *Plan) readCluster(ctx context.Context) error {
	nodes, err := p.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	p.nodes = nodes.Items
	if p.pods, err = kube.PodsOnNode(ctx, p.client, p.name); err != nil {
		return err
	}
	sets, err := p.client.AppsV1().DaemonSets(names.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	leftovers := len(p.pods) > 0
	for _, set := range sets.Items {
		if set.Name == names.APIServer {
			p.apiServer = &set
		}
		leftovers = leftovers || overcounts(set, p.nodes)
	}
	_, blocked, err := readPolicy(ctx, p.client)
	p.unfinished = p.node(p.name) == nil && leftovers && slices.Contains(blocked, p.name)
	return err
}

// WriteText lists what will be done.
func (p *Plan) WriteText(out io.Writer) error {
	lines := []string{"Removing " + p.name + " will:"}
	target := p.node(p.name)
	if target != nil {
		lines = append(lines, drain.PlanFor(p.name, p.pods).Lines()...)
	}
	if p.leaving != nil {
		lines = append(lines, fmt.Sprintf("remove its etcd member %x, which leaves %d of %d", p.leaving.ID, len(p.members)-1, len(p.members)))
	}
	if target != nil {
		lines = append(lines, "keep its kubelet from registering again", "delete its Node")
	}
	if target != nil || p.unfinished {
		lines = append(lines, "delete its Lease, and the pods that are still bound to it")
	}
	if target != nil && !kubeobject.IsNodeReady(target) {
		lines = append(lines, "not wait for its pods to end, since it is not Ready: make sure that the host is off")
	}
	_, err := fmt.Fprintln(out, strings.Join(lines, "\n  "))
	return err
}

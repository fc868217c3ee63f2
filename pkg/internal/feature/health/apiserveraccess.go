package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

// failed returns err with what was being done, or nil.
func failed(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// mustRefuse returns an error unless err is a refusal.
func mustRefuse(what string, err error) error {
	if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("asked whether %s, it answers: %w", what, err)
	}
	return errors.New(what)
}

// readsSecrets reads a stored Secret, which takes the key that encrypted it.
func (s apiServerSuite) readsSecrets(ctx context.Context) error {
	_, err := s.admin.CoreV1().Secrets(names.Namespace).Get(ctx, names.SettingsSecret, metav1.GetOptions{})
	return failed("reading a Secret", err)
}

// acceptsTokens presents a ServiceAccount's token from the serving server, as every running pod has one, and one from this server.
func (s apiServerSuite) acceptsTokens(ctx context.Context) error {
	try := func(issuer kubernetes.Interface) error {
		request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(600))}}
		issued, err := issuer.CoreV1().ServiceAccounts(names.Namespace).CreateToken(ctx, "default", request, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		config := rest.AnonymousClientConfig(s.Config)
		config.BearerToken = issued.Status.Token
		client, err := kubernetes.NewForConfig(config)
		if err != nil {
			return err
		}
		return client.CoreV1().RESTClient().Get().AbsPath("/api").Do(ctx).Error()
	}
	return cmp.Or(failed("using an existing token", try(s.serving)), failed("using a new token", try(s.admin)))
}

// servesNodes reads a Node with that node's certificate, which only the Node authorizer allows.
func (s apiServerSuite) servesNodes(ctx context.Context) error {
	if address, _ := netip.ParseAddr(s.BindAddress); address.IsLoopback() {
		return fmt.Errorf("it would listen only on %s, where no other node reaches it", address)
	}
	_, err := s.node.CoreV1().Nodes().Get(ctx, s.NodeName, metav1.GetOptions{})
	return failed("reading a Node as that node", err)
}

// refusesStrangers lists Secrets with no rights. The selector matches none, so a server that allows it sends none.
func (s apiServerSuite) refusesStrangers(ctx context.Context) error {
	none := metav1.ListOptions{FieldSelector: "type=bootlet.io/none"}
	_, userErr := s.nobody.CoreV1().Secrets(names.Namespace).List(ctx, none)
	_, anonymousErr := s.anonymous.CoreV1().Secrets(names.Namespace).List(ctx, none)
	return cmp.Or(mustRefuse("a user with no rights may read Secrets", userErr), mustRefuse("anyone may read Secrets", anonymousErr))
}

// restrictsNodes has a node give itself a label that only an administrator may set.
func (s apiServerSuite) restrictsNodes(ctx context.Context) error {
	patch := []byte(`{"metadata":{"labels":{"node-restriction.kubernetes.io/bootlet-check":"true"}}}`)
	_, err := s.node.CoreV1().Nodes().Patch(ctx, s.NodeName, types.MergePatchType, patch, metav1.PatchOptions{DryRun: dryRun()})
	return mustRefuse("a node may give itself any label, and so the control plane's role", err)
}

// reachesKubelet asks this node's kubelet through the server, as `kubectl logs` does.
func (s apiServerSuite) reachesKubelet(ctx context.Context) error {
	err := s.admin.CoreV1().RESTClient().Get().AbsPath("/api/v1/nodes", s.NodeName, "proxy/healthz").MaxRetries(0).Do(ctx).Error()
	return failed("asking the kubelet of "+s.NodeName, err)
}

// showsClusterInfo reads the ConfigMap from which a joining host learns the cluster's CA, before it has a credential.
func (s apiServerSuite) showsClusterInfo(ctx context.Context) error {
	_, err := s.anonymous.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, names.ClusterInfoConfigMap, metav1.GetOptions{})
	return failed("reading cluster-info with no credential, as a joining host does", err)
}

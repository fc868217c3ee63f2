package join

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

const maxCredentialsSize = 1 << 20

// readCredentials takes the server, the CA and the certificate from a kubeconfig that holds them all.
func (r *run) readCredentials() error {
	data, err := fsutil.ReadText(r.CredentialsFile, maxCredentialsSize)
	if err != nil {
		return err
	}
	unusable := hint.Errorf("%s is not a kubeconfig with a CA and a node's certificate and key in it", r.CredentialsFile).
		Fix("make one with 'bootlet node credentials NAME'")
	cluster, credential, _ := kube.ParseKubeconfig(data) // a damaged one has neither
	certificate, err := credential.Certificate()
	if err != nil || nodeOf(credential) == "" || len(cluster.CertificateAuthorityData) == 0 {
		return unusable
	}
	if err := pki.CheckTime(certificate, time.Now()); err != nil {
		return hint.Errorf("the certificate in %s %w", r.CredentialsFile, err).
			Fix("set the clock, or make another with 'bootlet node credentials'")
	}
	r.credential, r.api.ca, r.api.servers = credential, cluster.CertificateAuthorityData, r.Servers
	if len(r.Servers) == 0 {
		if r.api.servers, err = ParseServers(cluster.Server); err != nil {
			return fmt.Errorf("%s: %w", r.CredentialsFile, err)
		}
	}
	return nil
}

// nodeOf names the node whose credential this is, or none.
func nodeOf(credential pki.Pair) string {
	certificate, err := credential.Certificate()
	if err != nil || !slices.Contains(certificate.Subject.Organization, names.NodesGroup) {
		return ""
	}
	if name, ok := strings.CutPrefix(certificate.Subject.CommonName, names.NodeUserPrefix); ok {
		return name
	}
	return ""
}

// findInstalled lets a host that is enrolled already go on with its own credential, so that it needs no token.
// One whose certificate has expired, or whose Node is gone, has to be admitted again.
func (r *run) findInstalled(ctx context.Context, step *ui.Step) error {
	ca, _ := os.ReadFile(r.Node.Path(nodestate.CAFile))
	data, _ := os.ReadFile(r.Node.Path(nodestate.KubeletClientCert))
	own, given := pki.Split(data), r.credential
	certificate, err := own.Certificate()
	if r.setup.Role() == nodestate.Blank || !pki.SameCertificate(ca, r.api.ca) ||
		err != nil || pki.CheckTime(certificate, time.Now()) != nil || given.Cert != nil && nodeOf(given) != nodeOf(own) {
		return nil
	}
	r.credential = own
	return r.asNode(ctx, step, "this host's Node", func(ctx context.Context, client kubernetes.Interface) error {
		live, err := client.CoreV1().Nodes().Get(ctx, nodeOf(own), metav1.GetOptions{})
		r.live, r.installed = live, err == nil
		if apierrors.IsNotFound(err) {
			r.credential = given
			return nil
		}
		return err
	})
}

func (r *run) installCredential() error {
	server := nodestate.ProxyAddress
	if !r.proxied() {
		server = r.Cluster.Endpoint
	}
	kubeconfig, err := assetdir.NodeKubeconfig(r.Cluster, server)
	if err != nil {
		return err
	}
	return install.NodeCredential(r.Node, kubeconfig, slices.Concat(r.credential.Cert, r.credential.Key))
}

// proxied is false where the user's balancer does the proxy's work. A control-plane node prefers its own server even then.
func (r *run) proxied() bool {
	return r.Cluster.Endpoint == "" || r.ControlPlane || r.setup.Role() == nodestate.ControlPlane
}

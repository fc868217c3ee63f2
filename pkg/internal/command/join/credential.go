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

// readCredentials reads the server, the CA and the node's certificate from the kubeconfig of --credentials.
func (j *joiner) readCredentials() error {
	data, err := fsutil.ReadText(j.CredentialsFile, maxCredentialsSize)
	if err != nil {
		return err
	}
	unusable := hint.Errorf("%s is not a kubeconfig with a CA and a node's certificate and key in it", j.CredentialsFile).
		Fix("make one with 'bootlet node credentials NAME'")
	cluster, credential, _ := kube.ParseKubeconfig(data) // a damaged one has neither
	certificate, err := credential.Certificate()
	if err != nil || nodeNameOf(credential) == "" || len(cluster.CertificateAuthorityData) == 0 {
		return unusable
	}
	if err := pki.CheckTime(certificate, time.Now()); err != nil {
		return hint.Errorf("the certificate in %s %w", j.CredentialsFile, err).
			Fix("set the clock, or make another with 'bootlet node credentials'")
	}
	j.credential = credential
	j.api = apiServers{servers: j.Servers, ca: cluster.CertificateAuthorityData}
	if len(j.Servers) == 0 {
		if j.api.servers, err = ParseServers(cluster.Server); err != nil {
			return fmt.Errorf("%s: %w", j.CredentialsFile, err)
		}
	}
	return nil
}

// nodeNameOf returns the name of the node that a credential belongs to, or "" if it is no node's.
func nodeNameOf(credential pki.Pair) string {
	certificate, err := credential.Certificate()
	if err != nil || !slices.Contains(certificate.Subject.Organization, names.NodesGroup) {
		return ""
	}
	if name, ok := strings.CutPrefix(certificate.Subject.CommonName, names.NodeUserPrefix); ok {
		return name
	}
	return ""
}

// loadInstalledCredential uses the host's own credential if it is already enrolled, so that it needs no token.
// If that certificate has expired or the Node is gone, the host has to enrol again.
func (j *joiner) loadInstalledCredential(ctx context.Context, step *ui.Step) error {
	ca, _ := os.ReadFile(j.Node.Path(nodestate.CAFile))
	data, _ := os.ReadFile(j.Node.Path(nodestate.KubeletClientCert))
	own, given := pki.Split(data), j.credential
	certificate, err := own.Certificate()
	if j.setup.Role() == nodestate.Blank || !pki.SameCertificate(ca, j.api.ca) ||
		err != nil || pki.CheckTime(certificate, time.Now()) != nil || given.Cert != nil && nodeNameOf(given) != nodeNameOf(own) {
		return nil
	}
	j.credential = own
	return j.requestAsNode(ctx, step, "this host's Node", func(ctx context.Context, client kubernetes.Interface) error {
		live, err := client.CoreV1().Nodes().Get(ctx, nodeNameOf(own), metav1.GetOptions{})
		j.nodeObject = live
		j.enrolled = err == nil
		if apierrors.IsNotFound(err) {
			j.credential = given
			return nil
		}
		return err
	})
}

// installCredential writes the kubelet's kubeconfig and client certificate.
func (j *joiner) installCredential() error {
	server := nodestate.ProxyAddress
	if !j.usesProxy() {
		server = j.Cluster.Endpoint
	}
	kubeconfig, err := assetdir.NodeKubeconfig(j.Cluster, server)
	if err != nil {
		return err
	}
	return install.WriteNodeCredential(j.Node, kubeconfig, slices.Concat(j.credential.Cert, j.credential.Key))
}

// usesProxy reports whether the node reaches the API through the API proxy. A worker behind the user's balancer does not.
// A control-plane node always does, to prefer its own server.
func (j *joiner) usesProxy() bool {
	return j.Cluster.Endpoint == "" || j.ControlPlane || j.setup.Role() == nodestate.ControlPlane
}

package admission

import (
	"context"
	"errors"
	"fmt"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const signingPoll = 100 * time.Millisecond

// Credentials returns a kubeconfig that is all a host needs to be the named node, whatever the policy.
// It refuses a Claimed name unless replace is set.
func Credentials(ctx context.Context, admin kubernetes.Interface, name string, replace bool) ([]byte, error) {
	key, err := pki.NewKey()
	if err != nil {
		return nil, err
	}
	request, err := NewRequest(name, key)
	if err != nil {
		return nil, err
	}
	entrance, err := token.FindEntrance(ctx, admin)
	if err != nil {
		return nil, err
	}
	node, err := admin.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("cannot tell whether node %s exists: %w", name, err)
	}
	if err == nil && Claimed(node) && !replace {
		return nil, fmt.Errorf("name in use: the cluster already has a node %s\nchoose another name, or add --replace if these credentials are for that node", name)
	}
	cert, err := issue(ctx, admin, request)
	if err != nil {
		return nil, err
	}
	user := names.NodeUserPrefix + name
	current := user + "@" + entrance.ClusterName
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{entrance.ClusterName: {Server: "https://" + entrance.Servers[0], CertificateAuthorityData: entrance.Bundle}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{user: {ClientCertificateData: cert, ClientKeyData: key}},
		Contexts:       map[string]*clientcmdapi.Context{current: {Cluster: entrance.ClusterName, AuthInfo: user}},
		CurrentContext: current,
	})
}

func issue(ctx context.Context, admin kubernetes.Interface, request *certificatesv1.CertificateSigningRequest) ([]byte, error) {
	requests := admin.CertificatesV1().CertificateSigningRequests()
	if _, err := requests.Create(ctx, request, metav1.CreateOptions{}); err != nil {
		return nil, fmt.Errorf("cannot request a certificate: %w", err)
	}
	var cert []byte
	err := wait.Until(ctx, "the node's certificate", signingPoll, nil, func(ctx context.Context) error {
		current, err := requests.Get(ctx, request.Name, metav1.GetOptions{})
		// Kubernetes' own approver may get there first, which is a conflict that the next look settles.
		if err == nil && !Decided(current) {
			err = Record(ctx, admin, current, Verdict{Approve, "IssuedByAdministrator", "an administrator ran 'bootlet node credentials'"})
		}
		if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
			return wait.Final(err)
		} else if err != nil {
			return err
		}
		for _, c := range current.Status.Conditions {
			if c.Type == certificatesv1.CertificateDenied || c.Type == certificatesv1.CertificateFailed {
				return wait.Final(fmt.Errorf("request %s was not signed: %s: %s", request.Name, c.Type, c.Message))
			}
		}
		if cert = current.Status.Certificate; len(cert) == 0 {
			return errors.New("kube-controller-manager has not signed it\nsee 'bootlet status'")
		}
		return nil
	})
	return cert, err
}

package admission

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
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
		return nil, hint.Errorf("name in use: the cluster already has a node %s", name).
			Fix("choose another name, or add --replace if these credentials are for that node")
	}
	approval := Verdict{Approve, "IssuedByAdministrator", "an administrator ran 'bootlet node credentials'"}
	cert, err := Obtain(ctx, admin, request, approval, signingPoll)
	if err != nil {
		return nil, err
	}
	return kube.Kubeconfig(entrance.ClusterName, names.NodeUserPrefix+name,
		&clientcmdapi.Cluster{Server: "https://" + entrance.Servers[0], CertificateAuthorityData: entrance.Bundle},
		&clientcmdapi.AuthInfo{ClientCertificateData: cert, ClientKeyData: key})
}

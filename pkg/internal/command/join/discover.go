package join

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// tokenRejectionTimeout is how long a rejected token is retried, since an API server learns of a new token with a delay.
const tokenRejectionTimeout = 3 * time.Second

// discoverCluster gets the cluster's CA and settings, and for a control-plane node its keys. That also tests the token or the credential.
func (j *joiner) discoverCluster(ctx context.Context, step *ui.Step) (err error) {
	if j.CredentialsFile != "" {
		err = j.readCredentials()
	} else {
		j.api.servers = j.Servers
		err = j.discoverCA(ctx, step)
	}
	if err != nil {
		return err
	}
	if err := j.loadInstalledCredential(ctx, step); err != nil {
		return err
	}
	readShared := func(ctx context.Context, client kubernetes.Interface) (err error) {
		j.Sources.Base, err = kube.SharedSettings(ctx, client)
		return err
	}
	request := j.requestWithToken
	if j.credential.Cert != nil {
		request = j.requestAsNode
	}
	if err := request(ctx, step, "the cluster's settings", readShared); err != nil {
		return err
	}
	if !j.ControlPlane {
		return nil
	}
	if whole, err := j.Node.Cluster(); err == nil && j.enrolled {
		j.Sources.Base = whole
		return nil
	}
	return j.requestWithToken(ctx, step, "the control plane's keys", func(ctx context.Context, client kubernetes.Interface) error {
		keys, err := token.FetchKeys(ctx, client, j.Token, j.Key)
		j.Sources.Base, j.keys = keys.Cluster, keys.Files
		return err
	})
}

// discoverCA fetches the cluster's CA anonymously, and accepts it only if it has the pinned hash.
func (j *joiner) discoverCA(ctx context.Context, step *ui.Step) error {
	return j.api.retryRequest(ctx, step, "the cluster's CA", apiCredentials{}, func(ctx context.Context, client kubernetes.Interface) error {
		info, err := client.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, names.ClusterInfoConfigMap, metav1.GetOptions{})
		if apierrors.IsUnauthorized(err) {
			return wait.Permanent(hint.Errorf("the API server answers no anonymous request, so its CA cannot be fetched").
				Fix("use 'bootlet node credentials' and --credentials"))
		} else if err != nil {
			return err
		}
		if j.api.ca, err = pinnedCA(info, j.Pin); err != nil {
			return wait.Permanent(fmt.Errorf("%s: %w", j.api.servers[0], err))
		}
		return nil
	})
}

// pinnedCA returns the one CA of cluster-info that matches pin. The others are dropped, since nothing authenticates them.
func pinnedCA(clusterInfo *corev1.ConfigMap, pin string) ([]byte, error) {
	authorities := kube.ClusterInfoCAs(clusterInfo)
	if len(authorities) == 0 {
		return nil, errors.New("its cluster-info holds no CA")
	}
	for _, ca := range authorities {
		if token.Pin(ca) == pin {
			return pki.Bundle(ca), nil
		}
	}
	// The hash that it does have is not shown, since pasting that would defeat the check.
	return nil, hint.Errorf("its CA does not match --ca-hash: the hash is wrong, or this is not your cluster").
		Fix("copy the whole command again from 'bootlet token create'")
}

// requestWithToken retries request with the join token. If the token is rejected, the error says why.
func (j *joiner) requestWithToken(ctx context.Context, step *ui.Step, what string, request apiRequest) error {
	var refusedAt time.Time
	as := apiCredentials{bearer: j.Token.Bearer()}
	return j.api.retryRequest(ctx, step, what, as, func(ctx context.Context, client kubernetes.Interface) error {
		err := request(ctx, client)
		if !apierrors.IsUnauthorized(err) {
			refusedAt = time.Time{}
			return j.permanentIfUntrusted(err)
		}
		anonymous, err := j.api.client(apiCredentials{})
		if err != nil {
			return err
		}
		// A server that is starting knows no token yet.
		if err := kube.CheckReady(ctx, anonymous); err != nil {
			return err
		}
		if refusedAt.IsZero() {
			refusedAt = time.Now()
		}
		final, why := token.ExplainUnauthorized(ctx, anonymous, j.Token, time.Now())
		if final || time.Since(refusedAt) > tokenRejectionTimeout {
			return wait.Permanent(why)
		}
		return why
	})
}

// requestAsNode retries request with the node's certificate. It fails at once if that is rejected.
func (j *joiner) requestAsNode(ctx context.Context, step *ui.Step, what string, request apiRequest) error {
	as := apiCredentials{certificate: j.credential}
	return j.api.retryRequest(ctx, step, what, as, func(ctx context.Context, client kubernetes.Interface) error {
		err := request(ctx, client)
		if apierrors.IsUnauthorized(err) {
			return wait.Permanent(hint.Errorf("the cluster does not accept the node's certificate").
				Fix("check both clocks, or get a new one with 'bootlet token create --node NAME'"))
		}
		return j.permanentIfUntrusted(err)
	})
}

// permanentIfUntrusted makes err permanent if the server's certificate could not be verified.
func (j *joiner) permanentIfUntrusted(err error) error {
	if failure, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return wait.Permanent(hint.Errorf("%s cannot prove that it is the cluster's API server: %s", j.api.servers[0], failure.Err.Error()).
			Fix("check this host's clock, and use an address that 'bootlet token create' prints"))
	}
	return err
}

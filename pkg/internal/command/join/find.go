package join

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// tokenPatience outlasts the moment in which an API server has yet to hear of a new token.
const tokenPatience = 3 * time.Second

// find learns whom to trust, whether the way in works, and the cluster's settings.
func (r *run) find(ctx context.Context, step *ui.Step) (err error) {
	if r.CredentialsFile != "" {
		err = r.readCredentials()
	} else {
		r.api.servers = r.Servers
		err = r.discoverCA(ctx, step)
	}
	if err != nil {
		return err
	}
	if err := r.findInstalled(ctx, step); err != nil {
		return err
	}
	var text string
	readShared := func(ctx context.Context, client kubernetes.Interface) error {
		shared, err := client.CoreV1().ConfigMaps(names.Namespace).Get(ctx, names.JoinConfigMap, metav1.GetOptions{})
		if err == nil {
			text = shared.Data[config.SharedKey]
		}
		return err
	}
	request := r.asToken
	if r.credential.Cert != nil {
		request = r.asNode
	}
	if err := request(ctx, step, "the cluster's settings", readShared); err != nil {
		return err
	}
	if err := json.Unmarshal([]byte(text), &r.Sources.Base); err != nil {
		return hint.Errorf("ConfigMap %s/%s: %s: %w", names.Namespace, names.JoinConfigMap, config.SharedKey, err).
			Fix("apply manifests/joining.yaml again")
	}
	if !r.ControlPlane {
		return nil
	}
	if whole, err := r.Node.Cluster(); err == nil && r.installed {
		r.Sources.Base = whole
		return nil
	}
	return r.asToken(ctx, step, "the control plane's keys", func(ctx context.Context, client kubernetes.Interface) error {
		keys, err := token.FetchKeys(ctx, client, r.Token, r.Key)
		if errors.As(err, new(token.Refusal)) {
			return wait.Permanent(err)
		}
		r.Sources.Base, r.keys = keys.Cluster, keys.Files
		return err
	})
}

// discoverCA sends nothing secret, and believes only a CA that has the pinned hash.
func (r *run) discoverCA(ctx context.Context, step *ui.Step) error {
	return r.api.ask(ctx, step, "the cluster's CA", caller{}, func(ctx context.Context, client kubernetes.Interface) error {
		info, err := client.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, names.ClusterInfoConfigMap, metav1.GetOptions{})
		if apierrors.IsUnauthorized(err) {
			return wait.Permanent(hint.Errorf("the API server answers no anonymous request, so its CA cannot be fetched").
				Fix("use 'bootlet node credentials' and --credentials"))
		} else if err != nil {
			return err
		}
		if r.api.ca, err = pinnedCA(info, r.Pin); err != nil {
			return wait.Permanent(fmt.Errorf("%s: %w", r.api.servers[0], err))
		}
		return nil
	})
}

// pinnedCA returns only the certificate that matches: any other beside it could be anyone's.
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

func (r *run) asToken(ctx context.Context, step *ui.Step, what string, request func(context.Context, kubernetes.Interface) error) error {
	var refusedAt time.Time
	return r.api.ask(ctx, step, what, caller{bearer: r.Token.Bearer()}, func(ctx context.Context, client kubernetes.Interface) error {
		err := request(ctx, client)
		if !apierrors.IsUnauthorized(err) {
			refusedAt = time.Time{}
			return r.untrusted(err)
		}
		anonymous, err := r.api.client(caller{})
		if err != nil {
			return err
		}
		// A server that is starting knows no token yet.
		if err := kube.Ready(ctx, anonymous); err != nil {
			return err
		}
		if refusedAt.IsZero() {
			refusedAt = time.Now()
		}
		final, why := token.Explain(ctx, anonymous, r.Token, time.Now())
		if final || time.Since(refusedAt) > tokenPatience {
			return wait.Permanent(why)
		}
		return why
	})
}

func (r *run) asNode(ctx context.Context, step *ui.Step, what string, request func(context.Context, kubernetes.Interface) error) error {
	return r.api.ask(ctx, step, what, caller{certificate: r.credential}, func(ctx context.Context, client kubernetes.Interface) error {
		err := request(ctx, client)
		if apierrors.IsUnauthorized(err) {
			return wait.Permanent(hint.Errorf("the cluster does not accept the node's certificate").
				Fix("check both clocks, or get a new one with 'bootlet token create --node NAME'"))
		}
		return r.untrusted(err)
	})
}

// untrusted makes a certificate that cannot be verified final.
func (r *run) untrusted(err error) error {
	if failure, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return wait.Permanent(hint.Errorf("%s cannot prove that it is the cluster's API server: %s", r.api.servers[0], failure.Err.Error()).
			Fix("check this host's clock, and use an address that 'bootlet token create' prints"))
	}
	return err
}

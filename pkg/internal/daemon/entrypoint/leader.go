package entrypoint

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"path"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

// rehearseLeader checks that a controller manager or scheduler could take its Lease and do its work.
// One that cannot still reports itself healthy, and would replace one that works.
func (l launcher) rehearseLeader(ctx context.Context, c command) error {
	kubeconfig := c.args.Value("kubeconfig")
	if kubeconfig == "" {
		l.log.Info("there is no --kubeconfig to check", "component", c.component)
		return nil
	}
	config, err := kube.Config(kubeconfig)
	if err != nil {
		return err
	}
	config.Host, config.Timeout = cmp.Or(c.args.Value("master"), config.Host), 5*time.Second
	client, err := authorization.NewForConfig(config)
	if err != nil {
		return fmt.Errorf("kubeconfig %s: %w", kubeconfig, err)
	}
	lease := &authorizationv1.ResourceAttributes{
		Verb: "update", Group: coordinationv1.GroupName, Resource: "leases",
		Namespace: cmp.Or(c.args.Value("leader-elect-resource-namespace"), names.Namespace),
		Name:      cmp.Or(c.args.Value("leader-elect-resource-name"), c.component),
	}

	ctx, cancel := context.WithTimeout(ctx, l.reachLimit)
	defer cancel()
	// The two may update each other's Lease, so only a right of the work itself tells them apart.
	work := &authorizationv1.ResourceAttributes{Verb: "create", Resource: "pods", Subresource: "binding"}
	if c.component == names.ControllerManager {
		work = &authorizationv1.ResourceAttributes{Verb: "list", Resource: "secrets"}
	}
	final, err := retry(ctx, func() (bool, error) {
		denied := fmt.Errorf("its user may not update the Lease %s/%s, so it could never lead", lease.Namespace, lease.Name)
		if final, err := may(ctx, client, lease, denied); err != nil {
			return final, err
		}
		return may(ctx, client, work, fmt.Errorf("its user may not %s %s, so it could not do its work", work.Verb, path.Join(work.Resource, work.Subresource)))
	})
	if !final {
		return fmt.Errorf("kubeconfig %s: no ready API server at %s in %s: %w", kubeconfig, config.Host, l.reachLimit, err)
	} else if err != nil {
		return fmt.Errorf("kubeconfig %s: %w", kubeconfig, err)
	}
	return nil
}

// letAPIServerGoFirst never refuses c. A leader that starts beside the API server takes its CPU,
// and then sleeps in a back-off through its first seconds.
func (l launcher) letAPIServerGoFirst(ctx context.Context, c command) {
	ctx, cancel := context.WithTimeout(ctx, l.headStart)
	defer cancel()
	if err := l.rehearseLeader(ctx, c); err != nil {
		l.log.Info("starting with no API server to work with", "component", c.component)
	}
}

func may(ctx context.Context, client authorization.AuthorizationV1Interface, deed *authorizationv1.ResourceAttributes, denied error) (final bool, err error) {
	// A starting API server refuses everyone until it has read the RBAC objects.
	ready := client.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() == nil
	review, err := client.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: deed},
	}, metav1.CreateOptions{})
	switch {
	case apierrors.IsUnauthorized(err):
		return true, fmt.Errorf("the API server does not accept its credential: %w", err)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return true, err
	case err != nil:
		return ready && apierrors.IsForbidden(err), err
	case !review.Status.Allowed:
		return ready, denied
	}
	return true, nil
}

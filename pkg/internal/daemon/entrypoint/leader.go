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
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/feature/health"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// maxReachRounds is how many times reachTimeout a test start waits for this node's own API server, if that is only slow.
const maxReachRounds = 10

// testLeader tests a controller manager's or scheduler's command before it can take the Lease.
func (l launcher) testLeader(ctx context.Context, c command) error {
	if err := l.testLeaderAccess(ctx, c); err != nil || c.component != names.ControllerManager || !c.args.Has("kubeconfig") {
		return err
	}
	client, err := leaderClient(c)
	if err != nil {
		return err
	}
	return health.CompareControllers(ctx, client, c.args)
}

// leaderClient returns a client for leaderConfig.
func leaderClient(c command) (kubernetes.Interface, error) {
	config, err := leaderConfig(c)
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(config)
}

// leaderConfig returns the client config with which a controller manager or scheduler reaches the API.
func leaderConfig(c command) (*rest.Config, error) {
	config, err := kube.Config(c.args.Value("kubeconfig"))
	if err != nil {
		return nil, err
	}
	config.Host, config.Timeout = cmp.Or(c.args.Value("master"), config.Host), requestTimeout
	return config, nil
}

// testLeaderAccess checks that a controller manager or scheduler has the rights to take its Lease and do its
// work. One that lacks them still reports itself healthy, and would replace one that works.
func (l launcher) testLeaderAccess(ctx context.Context, c command) error {
	kubeconfig := c.args.Value("kubeconfig")
	if kubeconfig == "" {
		l.log.Info("there is no --kubeconfig to check", "component", c.component)
		return nil
	}
	config, err := leaderConfig(c)
	if err != nil {
		return err
	}
	client, err := authorization.NewForConfig(config)
	if err != nil {
		return fmt.Errorf("kubeconfig %s: %w", kubeconfig, err)
	}
	lease := &authorizationv1.ResourceAttributes{
		Verb: "update", Group: coordinationv1.GroupName, Resource: "leases",
		Namespace: cmp.Or(c.args.Value("leader-elect-resource-namespace"), names.Namespace),
		Name:      cmp.Or(c.args.Value("leader-elect-resource-name"), c.component),
	}

	// The two components may update each other's Lease, so only a right that their work needs tells their users apart.
	work := &authorizationv1.ResourceAttributes{Verb: "create", Resource: "pods", Subresource: "binding"}
	if c.component == names.ControllerManager {
		work = &authorizationv1.ResourceAttributes{Verb: "list", Resource: "secrets"}
	}
	noLease := fmt.Errorf("its user may not update the Lease %s/%s, so it could never lead", lease.Namespace, lease.Name)
	noWork := fmt.Errorf("its user may not %s %s, so it could not do its work", work.Verb, path.Join(work.Resource, work.Subresource))
	var lastFailure error
	for round := 1; ; round++ {
		waiting, cancel := context.WithTimeout(ctx, l.reachTimeout)
		err = wait.Until(waiting, "an API server", retryInterval, nil, func(ctx context.Context) error {
			err := checkAccess(ctx, client, lease, noLease)
			if err == nil {
				err = checkAccess(ctx, client, work, noWork)
			}
			if ctx.Err() == nil || lastFailure == nil {
				lastFailure = err
			}
			return err
		})
		timedOut := waiting.Err() != nil
		cancel()
		switch {
		case err == nil:
			return nil
		case !timedOut:
			return fmt.Errorf("kubeconfig %s: %w", kubeconfig, err)
		// An API server that is starting holds its share of the node's connections, on a slow machine for minutes.
		case round == maxReachRounds || config.Host != kube.LocalServer || !utilnet.IsTimeout(lastFailure) || ctx.Err() != nil:
			waited := time.Duration(round) * l.reachTimeout
			return fmt.Errorf("kubeconfig %s: no ready API server at %s in %s: %w", kubeconfig, config.Host, waited, lastFailure)
		}
	}
}

// waitForAPIServer delays a proven controller manager or scheduler until an API server is ready or the wait times out. One that
// starts together with the API server competes for its CPU, and then sleeps in a backoff through its first seconds.
func (l launcher) waitForAPIServer(ctx context.Context, c command) {
	ctx, cancel := context.WithTimeout(ctx, l.apiServerWait)
	defer cancel()
	err := l.testLeaderAccess(ctx, c)
	// A server that has started before grants those rights a second before it is ready.
	if err == nil && c.args.Value("kubeconfig") != "" {
		err = waitUntilReady(ctx, c)
	}
	if err != nil {
		l.log.Info("starting with no API server to work with", "component", c.component)
	}
}

// waitUntilReady waits until the API server that a command's kubeconfig names is ready.
func waitUntilReady(ctx context.Context, c command) error {
	client, err := leaderClient(c)
	if err != nil {
		return err
	}
	return wait.Until(ctx, "a ready API server", retryInterval, nil, func(ctx context.Context) error { return kube.CheckReady(ctx, client) })
}

// checkAccess returns denied if the client's user lacks a permission. An error that a retry cannot fix is wait.Permanent.
func checkAccess(ctx context.Context, client authorization.AuthorizationV1Interface,
	permission *authorizationv1.ResourceAttributes, denied error,
) error {
	// A starting API server refuses everyone until it has read the RBAC objects.
	ready := client.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() == nil
	review, err := client.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: permission},
	}, metav1.CreateOptions{})
	switch {
	case apierrors.IsUnauthorized(err):
		return wait.Permanent(fmt.Errorf("the API server does not accept its credential: %w", err))
	case errors.As(err, new(*tls.CertificateVerificationError)), ready && apierrors.IsForbidden(err):
		return wait.Permanent(err)
	case err != nil || review.Status.Allowed:
		return err
	case ready:
		return wait.Permanent(denied)
	}
	return denied
}

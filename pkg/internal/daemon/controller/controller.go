// Package controller is bootlet's cluster-wide controller, which does the work that needs more than a node's rights. It
// paces kubelet rollouts, runs Operations, approves certificates, and publishes routes and API servers.
package controller

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/daemon/operator"
	"github.com/bootlet/bootlet/pkg/internal/feature/admission"
	"github.com/bootlet/bootlet/pkg/internal/feature/leaderprobe"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/system/opclient"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	serviceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount"
	// recheckPeriod is how often a job runs with no trigger, to undo changes to objects that the controller may not watch.
	recheckPeriod = 5 * time.Minute

	// The lease lasts as long as the control plane's own. Until it expires, the kubernetes Service may list a dead server.
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	renewPeriod   = 3 * time.Second
)

// Options are the controller's settings.
type Options struct {
	// Server is the API's URL. The controller cannot count on Services working.
	Server string
	// PauseImage is the image of the leader probes' pods, which never run.
	PauseImage string
	// Identity is the pod's name, so that a restarted container has its lease back at once.
	Identity string
	// ServiceHost is the API's Service address, which no node's certificate may hold.
	ServiceHost string
	// APIHosts are the API's other names and addresses, which only a control-plane node's certificate may hold.
	APIHosts []string
	// RolloutsOnly limits the controller to rollouts and Operations. In an adopted cluster, kubeadm manages the rest.
	RolloutsOnly bool
	Log          *slog.Logger
}

type controller struct {
	Options
	client     kubernetes.Interface
	operations opclient.Client
	config     *rest.Config
}

// Run takes part in the leader election until ctx ends, and runs the controller's jobs while it is the leader.
func Run(ctx context.Context, options Options) error {
	config := &rest.Config{
		// The API warns at each use of Endpoints, which the controller writes because clients still read them.
		WarningHandler:  rest.NewWarningWriter(os.Stderr, rest.WarningWriterOptions{Deduplicate: true}),
		Host:            options.Server,
		BearerTokenFile: serviceAccountDir + "/token",
		TLSClientConfig: rest.TLSClientConfig{CAFile: serviceAccountDir + "/ca.crt"},
		ContentConfig:   rest.ContentConfig{ContentType: runtime.ContentTypeProtobuf},
		UserAgent:       names.Controller,
		QPS:             50,
		Burst:           100,
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return fmt.Errorf("connect as the pod's ServiceAccount: %w", err)
	}
	operations, err := opclient.New(config)
	if err != nil {
		return err
	}
	// Watches must have no timeout, but the leader election must not hang on one request.
	config.Timeout = kube.RequestTimeout
	leaseClient, err := kubernetes.NewForConfig(config)
	if err != nil {
		return fmt.Errorf("connect as the pod's ServiceAccount: %w", err)
	}

	c := &controller{options, client, operations, config}
	// The elector does not wait for the jobs of a lost term to end, so this lock keeps two terms from overlapping.
	var term sync.Mutex
	for ctx.Err() == nil {
		elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
			Lock: &resourcelock.LeaseLock{
				LeaseMeta:  metav1.ObjectMeta{Namespace: names.Namespace, Name: names.Controller},
				Client:     leaseClient.CoordinationV1(),
				LockConfig: resourcelock.ResourceLockConfig{Identity: options.Identity},
			},
			LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: renewPeriod,
			ReleaseOnCancel: true,
			Callbacks: leaderelection.LeaderCallbacks{
				OnStartedLeading: func(ctx context.Context) {
					term.Lock()
					defer term.Unlock()
					c.runJobs(ctx)
				},
				OnStoppedLeading: func() {},
			},
		})
		if err != nil {
			return err
		}
		elector.Run(ctx)
	}
	return nil
}

// runJobs runs every job until ctx ends. Each job waits only for the caches that it reads.
func (c *controller) runJobs(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { c.runRollouts(ctx) })
	operations := operator.Operator{Client: c.client, Operations: c.operations, Config: c.config, Adopted: c.RolloutsOnly, Log: c.Log}
	running.Go(func() { operations.Run(ctx) })
	if c.RolloutsOnly {
		return
	}

	routesDue, approvalsDue, admissionsDue, serversDue := wait.NewTrigger(), wait.NewTrigger(), wait.NewTrigger(), wait.NewTrigger()
	spreadDue := wait.NewTrigger()
	nodes := c.watchNodes(ctx, func() { routesDue.Raise(); approvalsDue.Raise(); serversDue.Raise(); spreadDue.Raise() })
	requests := c.watchRequests(ctx, certificatesv1.KubeletServingSignerName, approvalsDue.Raise)
	joins := c.watchRequests(ctx, certificatesv1.KubeAPIServerClientKubeletSignerName, admissionsDue.Raise)
	policy := c.watchConfigMap(ctx, names.AdmissionConfigMap, admissionsDue.Raise)

	serving := servingApprover{controller: c}
	approve := func(ctx context.Context) error {
		return serving.approveServingRequests(ctx, requests.List(), nodes.List())
	}
	admit := func(ctx context.Context) error {
		return c.decideJoinRequests(ctx, joins.List(), nodes, admission.PolicyOf(policy.Get(names.Namespace+"/"+names.AdmissionConfigMap)))
	}
	publishRoutes := func(ctx context.Context) error { return c.publishRoutes(ctx, nodes.List()) }
	publishServers := c.publishServersJob(nodes, serversDue.Raise)
	running.Go(func() {
		c.reconcile(ctx, "admit nodes", admissionsDue, admit, nodes.HasSynced, joins.HasSynced, policy.HasSynced)
	})
	running.Go(func() {
		c.reconcile(ctx, "approve serving certificates", approvalsDue, approve, nodes.HasSynced, requests.HasSynced)
	})
	running.Go(func() { c.reconcile(ctx, "publish the API servers", serversDue, publishServers, nodes.HasSynced) })
	running.Go(func() { c.reconcile(ctx, "publish routes", routesDue, publishRoutes, nodes.HasSynced) })

	for _, name := range []string{names.KubeProxy, names.CoreDNS} {
		running.Go(func() { c.guardAddon(ctx, name) })
	}
	running.Go(func() { c.spreadCoreDNS(ctx, nodes, spreadDue) })

	prober := leaderprobe.Prober{Client: c.client, PauseImage: c.PauseImage, AllTasks: true, Log: c.Log}
	for _, component := range []string{names.ControllerManager, names.Scheduler} {
		changed := wait.NewTrigger()
		c.watchPods(ctx, component, changed.Raise)
		running.Go(func() { prober.Run(ctx, component, changed) })
	}
}

// reconcile waits until the caches that job reads are filled. Then it runs job whenever due is raised, until ctx ends.
func (c *controller) reconcile(ctx context.Context, what string, due wait.Trigger,
	job func(context.Context) error, caches ...cache.InformerSynced,
) {
	if cache.WaitForCacheSync(ctx.Done(), caches...) {
		due.Reconcile(ctx, recheckPeriod, job, func(err error) { c.Log.Warn("could not "+what, "error", err) })
	}
}

package agent

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/feature/health"
	"github.com/bootlet/bootlet/pkg/internal/feature/ownobjects"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

const (
	// A node repeats the checks that pass at these intervals. The last two cost more, and change less often.
	networkChecksEvery = 20 * time.Second
	etcdChecksEvery    = 30 * time.Second
	objectsCheckEvery  = 5 * time.Minute
)

// untilNextChecks returns the pause after these results. A failure is checked again soon, so that commands see its end, and less
// often as it lasts. failingSince holds when it began.
func untilNextChecks(results checks.Results, usual time.Duration, failingSince *time.Time) time.Duration {
	if len(results.With(checks.Failing)) == 0 {
		*failingSince = time.Time{}
		return usual
	}
	*failingSince = cmp.Or(*failingSince, time.Now())
	return min(max(time.Since(*failingSince)/30, 500*time.Millisecond), 10*time.Second)
}

// healthHost returns the host for the checks of package health, or an error until connect has succeeded.
func (a *agent) healthHost() (health.Host, error) {
	client, err := a.api.client()
	return health.Host{Node: a.node, Settings: a.settings, Client: client}, err
}

// setChecks replaces the results of the named checks in the node's report, if they have changed. It keeps the order of the list.
func (a *agent) setChecks(owned []checks.Name, results checks.Results) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if next := a.state.Checks.Replace(owned, results); !slices.Equal(next, a.state.Checks) {
		a.state.Checks = next
		a.reportDue.Raise()
		a.nodeUpdateDue.Raise()
	}
}

// checkNetworkJob returns the job that checks Services, DNS and the pod network, and answers requests for new results.
// From a request on, the check dns is strict until it no longer fails.
func (a *agent) checkNetworkJob() func(context.Context) time.Duration {
	var failingSince time.Time
	var failedStrictly bool
	return func(ctx context.Context) time.Duration {
		host, err := a.healthHost()
		if err != nil {
			return time.Second
		}
		var request string
		if servers, known := a.api.connection.Load().servers.One(); known {
			request = servers.Data[health.RequestKey]
		}
		isNew := request != a.currentReport().CheckRequest
		host.StrictDNS = isNew || failedStrictly
		results := host.Network(ctx)
		failedStrictly = host.StrictDNS && results.Get(checks.DNS).State == checks.Failing
		a.setChecks(health.NetworkChecks(), results)
		if isNew {
			a.updateReport(func(n *report.Node) { n.CheckRequest = request })
		}
		if err := health.RemoveLeftovers(a.settings); err != nil {
			a.log.Warn("could not remove an old probe pod", "error", err)
		}
		return untilNextChecks(results, networkChecksEvery, &failingSince)
	}
}

// checkObjectsJob returns the job with which a control-plane node runs the checks of the whole cluster, for the metrics.
func (a *agent) checkObjectsJob() func(context.Context) time.Duration {
	var failingSince time.Time
	return func(ctx context.Context) time.Duration {
		var results checks.Results
		if admin, isControlPlane := a.adminConfig(); isControlPlane {
			results = checks.Results{ownobjects.Check(ctx, admin)}
			if client, err := kube.AdminClient(a.node, kube.ViaProxy, requestTimeout); err == nil {
				results = append(results, health.CheckNetworkPolicy(ctx, client)...)
			}
		}
		a.setChecks([]checks.Name{checks.Objects, checks.NetworkPolicy}, results)
		if len(results.With(checks.Unknown)) > 0 { // the API is down, as just after a boot
			return networkChecksEvery
		}
		return max(untilNextChecks(results, objectsCheckEvery, &failingSince), requestTimeout)
	}
}

// adminConfig returns the administrator's client config on a finished control-plane node. It is read at each call, since it is renewed.
func (a *agent) adminConfig() (admin *rest.Config, isControlPlane bool) {
	if _, err := a.node.Cluster(); err != nil {
		return nil, false
	}
	admin, err := kube.AdminConfig(a.node, kube.ViaProxy)
	return admin, err == nil
}

package health

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// apiServerPatience is how long a new API server may fail a check. It has just started, and fills its caches in the background.
	apiServerPatience = 5 * time.Second
	apiServerRetry    = 250 * time.Millisecond
	// excusingRounds is how often the serving server must fail a check, with no pass, to excuse the new one.
	excusingRounds = 3
)

// APIServer is one API server, as its checks reach it. They change nothing: each write is a dry run.
type APIServer struct {
	// Config has the server's address and its CA, and no credential.
	Config *rest.Config
	// Authority issues the certificates of the users that the checks act as, for some minutes and in memory.
	Authority pki.Authority
	// NodeName is the node that the server runs on.
	NodeName string
	// BindAddress is where the server listens once it serves. It is empty for one that serves already.
	BindAddress string
}

// apiServerSuite holds the clients with which the checks reach one server.
type apiServerSuite struct {
	APIServer
	admin, node, nobody, anonymous kubernetes.Interface
	// serving is an administrator's client of the server that serves now.
	serving kubernetes.Interface
	// failedEarlier are the checks for which this server's pod has been rejected before. Nothing excuses them.
	failedEarlier []checks.Name
}

// CompareAPIServers returns an error if a new server fails a check that the serving one passes, at the same time.
// If serving is nil, no server could be reached, and no failure is excused.
func CompareAPIServers(ctx context.Context, fresh APIServer, serving *APIServer) error {
	after, err := fresh.newSuite()
	if err != nil {
		return err
	}
	before := after
	if serving != nil {
		if before, err = serving.newSuite(); err != nil {
			return err
		}
	}
	after.serving, before.serving = before.admin, before.admin
	expected, err := ExpectedFailures(ctx, before.admin, names.APIServer, checks.OnAPIServer)
	if err != nil {
		return err
	}
	failing := slices.DeleteFunc(checks.OnAPIServer.Names(), func(name checks.Name) bool { return slices.Contains(expected, name) })
	pod, err := newestAPIServerPod(ctx, before.admin, fresh.NodeName)
	if err != nil {
		return err
	}
	after.failedEarlier = failedChecksOf(pod)
	passedBefore := slices.Clone(after.failedEarlier)
	for began, round := time.Now(), 1; ; round++ {
		regressions := after.run(ctx, failing).With(checks.Failing)
		if serving != nil && len(regressions) > 0 && round <= excusingRounds {
			passedBefore = append(passedBefore, before.run(ctx, regressions.Names()).Passed()...)
			if round == excusingRounds {
				regressions = regressions.Regressions(passedBefore, nil)
			}
			// A server that has gone away passes nothing, and so would excuse everything.
			if err := kube.CheckReady(ctx, before.admin); err != nil {
				return fmt.Errorf("it cannot be compared with the API server that was serving: %w", err)
			}
		}
		if failing = regressions.Names(); len(failing) == 0 {
			return ctx.Err()
		}
		if round >= excusingRounds && time.Since(began) > apiServerPatience || wait.Sleep(ctx, apiServerRetry) != nil {
			if serving != nil {
				_ = setFailedChecks(ctx, before.admin, pod, failing) // the pod's next start tries again
			}
			return errors.New(regressions.Rejection())
		}
	}
}

// newSuite makes a client for each user that the checks act as.
func (s APIServer) newSuite() (suite apiServerSuite, err error) {
	suite.APIServer = s
	as := func(user string, groups ...string) kubernetes.Interface {
		config := rest.AnonymousClientConfig(s.Config)
		if user != "" {
			pair, issueErr := s.Authority.Issue(nil, pki.Client(user, groups...), time.Now(), 10*time.Minute)
			config.CertData, config.KeyData, err = pair.Cert, pair.Key, errors.Join(err, issueErr)
		}
		client, clientErr := kubernetes.NewForConfig(config)
		err = errors.Join(err, clientErr)
		return client
	}
	suite.admin, suite.nobody = as("bootlet:check", "system:masters"), as("bootlet:check-without-rights")
	suite.node, suite.anonymous = as(names.NodeUserPrefix+s.NodeName, names.NodesGroup), as("")
	return suite, err
}

// run runs the named checks at once.
func (s apiServerSuite) run(ctx context.Context, which []checks.Name) checks.Results {
	all := map[checks.Name]func(context.Context) error{
		checks.Secrets: s.readsSecrets, checks.Tokens: s.acceptsTokens, checks.NodeAccess: s.servesNodes,
		checks.Authorization: s.refusesStrangers, checks.NodeRestriction: s.restrictsNodes, checks.PodAdmission: s.admitsPods,
		checks.PodSecurity: s.enforcesPodSecurity, checks.KubeletAccess: s.reachesKubelet, checks.APIs: s.servesAPIs,
		checks.ExtensionAPIs: s.reachesExtensions, checks.JoinDiscovery: s.showsClusterInfo,
	}
	var runs []func() checks.Result
	for _, name := range which {
		runs = append(runs, func() checks.Result { return name.From(all[name](ctx)) })
	}
	return inParallel(runs...)
}

// IsReady reports whether the server answers that it is ready.
func (s APIServer) IsReady(ctx context.Context) bool {
	suite, err := s.newSuite()
	return err == nil && kube.CheckReady(ctx, suite.admin) == nil
}

package diagnose

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
)

// gatherTimeout bounds all of Gather's queries together. It is longer than their own timeouts, whose errors say more.
const gatherTimeout = 8 * time.Second

// Diagnoser gathers observations about one cluster, and about this host if it is one of its nodes.
type Diagnoser struct {
	collector status.Collector
	// noAPI says why there is no collector, and noHost why the host is not checked.
	noAPI   error
	noHost  string
	machine machine
}

// New returns a Diagnoser that reaches the cluster through api. If no kubeconfig could be loaded, noAPI is that error.
func New(node nodestate.Node, api *rest.Config, noAPI error) Diagnoser {
	d := Diagnoser{noAPI: noAPI, machine: machine{Node: node, journal: systemd.Journal}}
	if noAPI == nil {
		if same, known := status.SameCluster(node, api); known && !same {
			d.noHost = "the kubeconfig is of another cluster"
		}
		d.collector, d.noAPI = status.NewCollector(node, api)
	}
	if os.Geteuid() != 0 {
		d.noHost = "that needs root"
	}
	return d
}

// startQuery runs query in a goroutine, and returns a function that waits for its result or for the end of ctx.
// A query that ignores ctx, such as a read from a hung disk, is left running.
func startQuery[T any](ctx context.Context, query func(context.Context) (T, error)) (answer func() (T, error)) {
	var value T
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		value, err = query(ctx)
	}()
	return func() (none T, _ error) {
		select {
		case <-done:
		case <-ctx.Done():
		}
		select {
		case <-done:
			return value, err
		default:
			return none, errors.New("no answer in time")
		}
	}
}

// Gather queries the cluster and this host concurrently. It never fails: a query that does is listed in Unchecked.
func (d Diagnoser) Gather(ctx context.Context) Observations {
	observed := d.query(ctx)
	d.runProbePod(ctx, &observed)
	return observed
}

func (d Diagnoser) query(ctx context.Context) Observations {
	ctx, cancel := context.WithTimeout(ctx, gatherTimeout)
	defer cancel()
	cluster := d.startClusterQueries(ctx)
	var observed Observations
	var local *status.LocalNode
	if d.noHost == "" {
		local = d.machine.gatherHost(ctx, &observed)
	} else {
		observed.Unchecked = []string{"this host, only the cluster: " + d.noHost}
	}
	cluster(&observed)
	// The collector has run the host's checks, whose results are newer than the agent's.
	if collected := observed.Cluster.Local; local != nil && collected != nil {
		local.Report.Checks = collected.Report.Checks
	}
	observed.Cluster.Local = local
	if observed.Host != nil || observed.Cluster.Now.IsZero() {
		observed.Cluster.Now = time.Now()
	}
	return observed
}

// recordError adds a failed query to Unchecked, and reports whether the query succeeded.
func (f *Observations) recordError(what string, err error) bool {
	if err != nil {
		f.Unchecked = append(f.Unchecked, fmt.Sprintf("%s: %v", what, err))
	}
	return err == nil
}

// startClusterQueries starts the queries to the API. The returned function waits for them, and stores the results.
func (d Diagnoser) startClusterQueries(ctx context.Context) func(*Observations) {
	if d.noAPI != nil {
		return func(f *Observations) { f.Cluster.APIErr, f.NoKubeconfig = d.noAPI, true }
	}
	client := d.collector.Client()
	cluster := startQuery(ctx, func(ctx context.Context) (status.Observation, error) { return d.collector.Collect(ctx), nil })
	requests := startQuery(ctx, func(ctx context.Context) (*certificatesv1.CertificateSigningRequestList, error) {
		return client.CertificatesV1().CertificateSigningRequests().List(ctx, metav1.ListOptions{})
	})
	operations := startQuery(ctx, func(ctx context.Context) ([]Operation, error) { return listOperations(ctx, client) })
	blank := startQuery(ctx, func(ctx context.Context) (bool, error) {
		_, err := client.CoreV1().ConfigMaps(names.Namespace).Get(ctx, names.JoinConfigMap, metav1.GetOptions{})
		return apierrors.IsNotFound(err), nil
	})
	admission := d.startAdmissionQueries(ctx)
	return func(f *Observations) {
		var err error
		if f.Cluster, err = cluster(); err != nil {
			f.Cluster.APIErr = err
		}
		switch {
		case f.Cluster.APIErr != nil:
			f.Unchecked = append(f.Unchecked, "the rest of the cluster: the API cannot be used")
		case f.Cluster.OwnNodeOnly:
			f.Unchecked = append(f.Unchecked, "the rest of the cluster: a node may see only itself, so run this on a control-plane node too")
		default:
			if list, err := requests(); f.recordError("certificate requests", err) {
				f.Requests = list.Items
			}
			f.Operations, err = operations()
			f.recordError("Operations", err)
			f.NoJoinConfigMap, _ = blank()
			admission(f)
		}
	}
}

// listOperations returns the cluster's Operations, and none if their CRD is not installed.
func listOperations(ctx context.Context, client kubernetes.Interface) ([]Operation, error) {
	body, err := client.CoreV1().RESTClient().Get().AbsPath("/apis", config.APIVersion, "operations").
		SetHeader("Accept", "application/json").DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var list struct{ Items []Operation }
	err = json.Unmarshal(body, &list)
	return list.Items, err
}

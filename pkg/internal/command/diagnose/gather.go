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
)

// patience bounds all the questions together. It outlasts the limits of those that have their own, whose errors say more.
const patience = 8 * time.Second

// Doctor looks at one cluster, and at this host if it is one of its nodes.
type Doctor struct {
	collector status.Collector
	// noAPI says why there is no collector, and noHost why the host is left alone.
	noAPI   error
	noHost  string
	machine machine
}

// New takes the way to the API, or the reason why there is none.
func New(node nodestate.Node, api *rest.Config, noAPI error) Doctor {
	d := Doctor{noAPI: noAPI, machine: machine{Node: node, journal: readJournal}}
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

// ask starts a question, and returns the way to wait for its answer. One that ignores ctx, as a
// read from a hung disk does, is left behind.
func ask[T any](ctx context.Context, question func(context.Context) (T, error)) (answer func() (T, error)) {
	var value T
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		value, err = question(ctx)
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

// Gather never fails: what cannot be learned is one of the facts.
func (d Doctor) Gather(ctx context.Context) Facts {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cluster := d.askCluster(ctx)
	var facts Facts
	var local *status.Local
	if d.noHost == "" {
		local = d.machine.look(ctx, &facts)
	} else {
		facts.Unchecked = []string{"this host, only the cluster: " + d.noHost}
	}
	cluster(&facts)
	if facts.Cluster.Local = local; facts.Host != nil || facts.Cluster.Now.IsZero() {
		facts.Cluster.Now = time.Now()
	}
	return facts
}

// known notes a question that had no answer.
func (f *Facts) known(what string, err error) bool {
	if err != nil {
		f.Unchecked = append(f.Unchecked, fmt.Sprintf("%s: %v", what, err))
	}
	return err == nil
}

// askCluster starts the questions to the API, and returns the way to collect their answers.
func (d Doctor) askCluster(ctx context.Context) func(*Facts) {
	if d.noAPI != nil {
		return func(f *Facts) { f.Cluster.APIErr, f.NoKubeconfig = d.noAPI, true }
	}
	client := d.collector.Client()
	cluster := ask(ctx, func(ctx context.Context) (status.Facts, error) { return d.collector.Collect(ctx), nil })
	requests := ask(ctx, func(ctx context.Context) (*certificatesv1.CertificateSigningRequestList, error) {
		return client.CertificatesV1().CertificateSigningRequests().List(ctx, metav1.ListOptions{})
	})
	operations := ask(ctx, func(ctx context.Context) ([]Operation, error) { return listOperations(ctx, client) })
	blank := ask(ctx, func(ctx context.Context) (bool, error) {
		_, err := client.CoreV1().ConfigMaps(names.Namespace).Get(ctx, names.JoinConfigMap, metav1.GetOptions{})
		return apierrors.IsNotFound(err), nil
	})
	admission := d.askAdmission(ctx)
	return func(f *Facts) {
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
			if list, err := requests(); f.known("certificate requests", err) {
				f.Requests = list.Items
			}
			f.Operations, err = operations()
			f.known("Operations", err)
			f.Blank, _ = blank()
			admission(f)
		}
	}
}

// listOperations finds none in a cluster that lacks the resource.
func listOperations(ctx context.Context, client kubernetes.Interface) ([]Operation, error) {
	body, err := client.CoreV1().RESTClient().Get().AbsPath("/apis", config.APIVersion, "operations").SetHeader("Accept", "application/json").DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var list struct{ Items []Operation }
	err = json.Unmarshal(body, &list)
	return list.Items, err
}

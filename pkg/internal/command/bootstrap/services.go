package bootstrap

import (
	"context"
	"net"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/apply"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// servicesHeadStart is the most that the other manifests wait for Services.
const servicesHeadStart = 10 * time.Second

// applyServicesFirst holds the other objects back until the API's Service answers. A pod that calls
// the API before that, as CoreDNS would, backs off for many seconds.
func (r *run) applyServicesFirst(ctx context.Context, note func(string)) error {
	address := net.JoinHostPort(r.Cluster.APIServiceAddresses()[0], "443")
	// A UDP socket sends nothing, and shows whether the host has a route to see the Service by.
	if r.Cluster.KubeProxy.Disabled || dial(ctx, "udp", address) != nil {
		return apply.Apply(ctx, r.Admin, r.objects, note)
	}
	first := slices.DeleteFunc(slices.Clone(r.objects), func(o apply.Object) bool { return !servicesNeed(o) })
	others := slices.DeleteFunc(slices.Clone(r.objects), servicesNeed)

	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return apply.Apply(ctx, r.Admin, first, note) })
	headStart, cancel := context.WithTimeout(ctx, servicesHeadStart)
	defer cancel()
	_ = wait.Until(headStart, "Services", poll/2, nil, func(ctx context.Context) error { return dial(ctx, "tcp", address) }) // the others go regardless
	tasks.Go(func() error { return apply.Apply(ctx, r.Admin, others, note) })
	return tasks.Wait()
}

func servicesNeed(object apply.Object) bool {
	switch name := object.GetName(); object.GetKind() {
	case "DaemonSet":
		return object.GetNamespace() == names.Namespace && (name == "kube-proxy" || name == names.Controller)
	case "Endpoints", "EndpointSlice":
		return name == "kubernetes"
	default:
		return object.Prepares()
	}
}

// dial gives up early: a connection that began before kube-proxy's rules never sees them.
func dial(ctx context.Context, network, address string) error {
	conn, err := (&net.Dialer{Timeout: poll}).DialContext(ctx, network, address)
	if err != nil {
		return err
	}
	return conn.Close()
}

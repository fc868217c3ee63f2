package bootstrap

import (
	"context"
	"net"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/apply"
	"github.com/bootlet/bootlet/pkg/internal/await"
	"github.com/bootlet/bootlet/pkg/internal/names"
)

// servicesHeadStart is the most that the other manifests wait for Services.
const servicesHeadStart = 10 * time.Second

// startServices applies what the API's Service needs, and returns the objects that are left. A pod that calls the API
// before that Service works, as CoreDNS would, backs off for many seconds. What fails here fails again with the rest.
func (r *run) startServices(ctx context.Context) (rest []apply.Object) {
	address := net.JoinHostPort(r.Cluster.APIServiceAddresses()[0], "443")
	// A UDP socket sends nothing, and shows whether the host has a route to see the Service by.
	if r.Cluster.KubeProxy.Disabled || dial(ctx, "udp", address) != nil {
		return r.objects
	}
	var first []apply.Object
	for _, object := range r.objects {
		if servicesNeed(object) {
			first = append(first, object)
		} else {
			rest = append(rest, object)
		}
	}

	ctx, cancel := context.WithTimeout(ctx, servicesHeadStart)
	defer cancel()
	if apply.Apply(ctx, r.Admin, first, nil) != nil {
		return r.objects
	}
	_ = await.Until(ctx, "Services", poll/2, nil, func(ctx context.Context) error { return dial(ctx, "tcp", address) })
	return rest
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

// Package deadlease frees the leader Lease of a controller manager or scheduler that has ended on this host without doing so. The
// next leader would otherwise wait 15 s, in which no controller works. The controller manager never frees its own.
package deadlease

import (
	"context"
	"os"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

// Runtime lists this host's containers.
type Runtime interface {
	Containers(ctx context.Context, namespace string) ([]cri.Container, error)
}

// Find returns a component's Lease if its holder has ended on this host, and otherwise nil.
func Find(ctx context.Context, client kubernetes.Interface, runtime Runtime, component string) (*coordinationv1.Lease, error) {
	lease, err := client.CoordinationV1().Leases(names.Namespace).Get(ctx, component, metav1.GetOptions{})
	if err != nil {
		return nil, kube.IgnoreNotFound(err)
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	// The containers are listed second, so that they include the holder's if it runs.
	containers, err := runtime.Containers(ctx, names.Namespace)
	if err != nil || !holderHasEnded(lease, host, containers) {
		return nil, err
	}
	return lease, nil
}

// holderHasEnded reports whether a Lease was acquired on host before each living container of its component was created.
func holderHasEnded(lease *coordinationv1.Lease, host string, containers []cri.Container) bool {
	holder, acquired := lease.Spec.HolderIdentity, lease.Spec.AcquireTime
	if holder == nil || acquired == nil || !strings.HasPrefix(*holder, host+"_") {
		return false
	}
	return !slices.ContainsFunc(containers, func(c cri.Container) bool {
		return c.Name == lease.Name && !c.Exited && !c.Abandoned && c.Created.Before(acquired.Time)
	})
}

// Release frees a Lease that Find has returned. It fails with a conflict if the Lease has been renewed or acquired since.
func Release(ctx context.Context, client kubernetes.Interface, lease *coordinationv1.Lease) error {
	lease.Spec.HolderIdentity = new("")
	_, err := client.CoordinationV1().Leases(names.Namespace).Update(ctx, lease, metav1.UpdateOptions{})
	return err
}

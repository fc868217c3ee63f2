package health

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/extraargs"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
)

// CompareControllers returns an error if a controller manager with these flags would leave out a controller that the running one
// has. Most controllers cannot be given a task, and this finds the others before the new pod leads.
func CompareControllers(ctx context.Context, client kubernetes.Interface, flags cmdline.Flags) error {
	expected, err := ExpectedFailures(ctx, client, names.ControllerManager, checks.OnLeader)
	if err != nil || slices.Contains(expected, checks.Controllers) {
		return err
	}
	pods, err := client.CoreV1().Pods(names.Namespace).List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return fmt.Errorf("cannot read the flags of the running controller manager: %w", err)
	}
	// One running pod with the same controllers is enough: the change has then been accepted, or is being undone.
	// While none runs, as just after a boot, the flags are compared with those of a new cluster.
	off := extraargs.ControllersTurnedOff(cmdline.Flags{"--allocate-node-cidrs=true"}, flags)
	for _, pod := range pods.Items {
		running := pod.Spec.Containers[0]
		if running.Name != names.ControllerManager || !kubeobject.PodReady(&pod) {
			continue
		}
		if off = extraargs.ControllersTurnedOff(slices.Concat(running.Command, running.Args), flags); len(off) == 0 {
			return nil
		}
	}
	if len(off) == 0 {
		return nil
	}
	return errors.New(checks.Results{checks.Controllers.Result(checks.Failing, "its flags turn off %s", strings.Join(off, ", "))}.Rejection())
}

// ExpectedFailures returns the checks that the pod template of a DaemonSet is meant to fail. A missing DaemonSet has none.
func ExpectedFailures(ctx context.Context, client kubernetes.Interface, daemonSet string, tier checks.Tier) ([]checks.Name, error) {
	// The controller manager's own user may list DaemonSets, and not get one.
	sets, err := client.AppsV1().DaemonSets(names.Namespace).List(ctx, metav1.ListOptions{FieldSelector: kube.ByName(daemonSet)})
	if err != nil || len(sets.Items) == 0 {
		return nil, err
	}
	return tier.Expected(sets.Items[0].Spec.Template.Annotations)
}

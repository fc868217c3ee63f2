package controller

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// maxReason bounds a message that the user's webhook may have written, and that every node watches.
const maxReason = 400

// ErrTaskNotSet marks a probe whose pod or DaemonSet the API did not take, as when an admission policy refuses it.
var ErrTaskNotSet = errors.New("its task could not be set")

// publishUntested adds the reason to a component's last verdict, which stands. The next verdict replaces both.
func (c *controller) publishUntested(ctx context.Context, component string, reason error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	published, err := c.client.CoreV1().ConfigMaps(names.Namespace).Get(ctx, names.LeadersConfigMap, metav1.GetOptions{})
	if err != nil {
		return err
	}
	verdict, text := report.ParseLeaderResults(published)[component], []rune(ui.SafeLine(reason.Error()))
	verdict.Untested = string(text[:min(len(text), maxReason)])
	return c.publish(ctx, names.LeadersConfigMap, component, verdict)
}

// PublishUntested says, from outside the controller, why Probe could not test a component.
func PublishUntested(ctx context.Context, client kubernetes.Interface, component string, reason error) error {
	return (&controller{client: client}).publishUntested(ctx, component, reason)
}

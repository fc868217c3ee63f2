package leaderprobe

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// maxReason bounds a message that the user's webhook may have written, and that every node watches.
const maxReason = 400

// ErrTaskNotSet marks a probe whose pod or DaemonSet the API did not take, as when an admission policy refuses it.
var ErrTaskNotSet = errors.New("its task could not be set")

// PublishUntested adds the reason to a component's last verdict, which stands. The next verdict replaces both.
func (p Prober) PublishUntested(ctx context.Context, component string, reason error) error {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	published, err := p.Client.CoreV1().ConfigMaps(names.Namespace).Get(ctx, names.LeadersConfigMap, metav1.GetOptions{})
	if err != nil {
		return err
	}
	verdict := report.ParseLeaderResults(published)[component]
	verdict.Untested = fmt.Sprintf("%.*s", maxReason, ui.SafeLine(reason.Error()))
	return kube.Publish(ctx, p.Client, names.LeadersConfigMap, component, verdict)
}

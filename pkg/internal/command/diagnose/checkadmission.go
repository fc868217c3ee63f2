package diagnose

import (
	"context"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/feature/exemption"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
)

// askAdmission starts the questions about webhooks and policies, and returns the way to collect their answers.
func (d Doctor) askAdmission(ctx context.Context) func(*Facts) {
	client, err := exemption.NewClient(d.collector.Config())
	if err != nil {
		return func(f *Facts) { f.known("admission", err) }
	}
	webhooks, pods := ask(ctx, client.DownWebhooks), ask(ctx, client.RefusedPods)
	return func(f *Facts) {
		f.DownWebhooks, err = webhooks()
		f.known("admission webhooks", err)
		f.RefusedPods, err = pods()
		f.known("whether bootlet's pods are admitted", err)
	}
}

func (e *examination) checkAdmission() {
	var down, evidence []string
	for _, webhook := range e.DownWebhooks {
		down, evidence = append(down, webhook.Webhook), append(evidence, webhook.String()+": "+webhook.Cause)
	}
	if len(down) > 0 {
		e.found(partAdmission, "webhook-down", "an admission webhook is down, and refuses all that it matches: "+status.Some(down),
			"bring its server back; if that is gone for good, or its own pods are refused, delete its configuration with 'kubectl delete'",
			evidence...)
	}
	if len(e.RefusedPods) > 0 {
		e.found(partAdmission|partPods, "pods-refused", "the API refuses to create bootlet's own pods",
			"after an edit that a policy forbids, run 'kubectl -n "+names.Namespace+" rollout undo ds/NAME'; "+
				"otherwise give a control-plane node's agent a minute, then have what is named here admit them",
			e.RefusedPods...)
	}
}

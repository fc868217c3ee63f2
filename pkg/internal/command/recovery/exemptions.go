package recovery

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/feature/exemption"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// webhookTimeout is how long webhooks get to show that they admit bootlet's pods. The agent tests the slower ones later.
const webhookTimeout = 5 * time.Second

// connect connects to this node's API server as the user that beginExemptions exempts.
func (r *recoverer) connect() error {
	return r.ConnectAs(rest.ImpersonationConfig{UserName: exemption.RecoveryUser, Groups: []string{"system:masters"}})
}

// beginExemptions exempts the recovery and bootlet's pods from the user's admission webhooks and policies, which return with etcd's data.
func (r *recoverer) beginExemptions(ctx context.Context, _ *ui.Step) error {
	client, err := exemption.NewClient(r.Admin)
	if err != nil {
		return wait.Permanent(err)
	}
	return client.BeginRecovery(ctx, r.Cluster)
}

// endExemptions restores each webhook and policy. One that still refuses bootlet's pods keeps their exemption, with a warning.
func (r *recoverer) endExemptions(ctx context.Context, step *ui.Step) error {
	ctx, stop := context.WithTimeout(ctx, r.Timeout)
	defer stop()
	client, err := exemption.NewClient(r.Admin)
	if err != nil {
		return err
	}
	if err := wait.Until(ctx, "the recovery's exemptions to go", poll, step.SetWaitReason, client.EndRecovery); err != nil {
		return err
	}
	asking, cancel := context.WithTimeout(ctx, webhookTimeout)
	defer cancel()
	_, _ = client.RemoveUnneeded(asking, r.Cluster) // what stays is listed below, and the agent tries again
	kept, err := client.ListExempting(ctx)
	if err != nil {
		step.Warn("could not list the admission webhooks and policies: " + err.Error())
	}
	for _, hook := range kept {
		step.Warn(fmt.Sprintf("%s does not admit bootlet's pods\nuntil it does, its match condition %s leaves them out; see 'bootlet diagnose'",
			hook, exemption.OwnPodsCondition))
	}
	return nil
}

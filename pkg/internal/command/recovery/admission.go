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

// hookPatience is how long webhooks get to show that they admit bootlet's pods. The agent asks the slower ones later.
const hookPatience = 5 * time.Second

// connect acts as the user that beginExemptions exempts.
func (r *run) connect() error {
	return r.ConnectAs(rest.ImpersonationConfig{UserName: exemption.RecoveryUser, Groups: []string{"system:masters"}})
}

// beginExemptions takes the recovery and bootlet's pods out of the user's admission webhooks and policies, which come back with etcd.
func (r *run) beginExemptions(ctx context.Context, _ *ui.Step) error {
	client, err := exemption.NewClient(r.Admin)
	if err != nil {
		return wait.Permanent(err)
	}
	return client.BeginRecovery(ctx, r.Cluster)
}

// endExemptions leaves each webhook and policy as it was, unless it still refuses bootlet's pods.
func (r *run) endExemptions(ctx context.Context, step *ui.Step) error {
	ctx, stop := context.WithTimeout(ctx, r.Timeout)
	defer stop()
	client, err := exemption.NewClient(r.Admin)
	if err != nil {
		return err
	}
	if err := wait.Until(ctx, "the recovery's exemptions to go", poll, step.Note, client.EndRecovery); err != nil {
		return err
	}
	asking, cancel := context.WithTimeout(ctx, hookPatience)
	defer cancel()
	_, _ = client.RemoveUnneeded(asking, r.Cluster) // what stays is listed below, and the agent tries again
	kept, err := client.Exempting(ctx)
	if err != nil {
		step.Warn("could not list the admission webhooks and policies: " + err.Error())
	}
	for _, hook := range kept {
		step.Warn(fmt.Sprintf("%s does not admit bootlet's pods\nuntil it does, its match condition %s leaves them out; see 'bootlet diagnose'",
			hook, exemption.OwnPodsCondition))
	}
	return nil
}

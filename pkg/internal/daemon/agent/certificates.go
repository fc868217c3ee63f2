package agent

import (
	"context"
	"reflect"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/feature/certs"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// certificatesPoll is how soon a replaced certificate is reported.
	certificatesPoll = 2 * time.Second
	// restartTimeout bounds the restarts after a renewal, so that a container that stays down does not block the next renewal.
	restartTimeout = time.Minute
)

// renewCertificates renews the certificates that are due, if this node holds the CA, and restarts what uses
// them. It repeats until ctx ends.
func (a *agent) renewCertificates(ctx context.Context) {
	manager := certs.Manager{Node: a.node, Settings: a.settings, Runtime: a.runtime}
	wait.NewTrigger().Loop(ctx, func(ctx context.Context) time.Duration {
		renewed, err := manager.RenewDue(ctx)
		if len(renewed) > 0 {
			a.log.Info("renewed certificates", "paths", renewed)
		}
		if err != nil {
			a.log.Warn("could not renew certificates", "error", err)
		}
		restartCtx, cancel := context.WithTimeout(ctx, restartTimeout)
		defer cancel()
		if err := manager.RestartStale(restartCtx); err != nil && ctx.Err() == nil {
			a.log.Warn("could not restart what runs with a replaced certificate", "error", err)
		}
		return recheckEvery
	})
}

// reportCertificatesJob returns the job that lists the node's certificates in its report. It rereads them
// whenever they may have changed.
func (a *agent) reportCertificatesJob() func(context.Context) time.Duration {
	var changed, read time.Time
	return func(context.Context) time.Duration {
		if last := certs.LastChange(a.node); !last.Equal(changed) || time.Since(read) >= recheckEvery {
			changed, read = last, time.Now()
			if list := certs.List(a.node); !reflect.DeepEqual(list, a.currentReport().Certificates) {
				a.updateReport(func(n *report.Node) { n.Certificates = list })
			}
		}
		return certificatesPoll
	}
}

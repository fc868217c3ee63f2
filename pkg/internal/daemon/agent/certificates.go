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
	// catchUpPatience keeps a container that stays down from holding up the next renewal.
	catchUpPatience = time.Minute
)

// keepCertificates reports the node's certificates and, where it holds the CA, renews them.
func (a *agent) keepCertificates(ctx context.Context) {
	manager := certs.Manager{Node: a.node, Settings: a.settings, Runtime: a.runtime}
	wait.NewTrigger().Loop(ctx, func(ctx context.Context) time.Duration {
		renewed, err := manager.RenewDue(ctx)
		if len(renewed) > 0 {
			a.log.Info("renewed certificates", "paths", renewed)
		}
		if err != nil {
			a.log.Warn("could not renew certificates", "error", err)
		}
		patient, cancel := context.WithTimeout(ctx, catchUpPatience)
		defer cancel()
		if err := manager.CatchUp(patient); err != nil && ctx.Err() == nil {
			a.log.Warn("could not restart what runs with a replaced certificate", "error", err)
		}
		return recheckEvery
	})
}

// reportCertificates returns the job that reads the files again whenever they may have changed.
func (a *agent) reportCertificates() func(context.Context) time.Duration {
	var changed, read time.Time
	return func(context.Context) time.Duration {
		if last := certs.LastChange(a.node); !last.Equal(changed) || time.Since(read) >= recheckEvery {
			changed, read = last, time.Now()
			if list := certs.List(a.node); !reflect.DeepEqual(list, a.report().Certificates) {
				a.update(func(n *report.Node) { n.Certificates = list })
			}
		}
		return certificatesPoll
	}
}

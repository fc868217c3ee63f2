package checkpointer

import (
	"context"
	"crypto/tls"
	"sync"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/checkpoint"
	"github.com/bootlet/bootlet/pkg/internal/system/reuseport"
)

// healthyFor is how long a healthy result is reused. A container that exits is noticed sooner, through the runtime.
const healthyFor = 3 * time.Second

// healthProbes checks containers' health in the background, so that a hung container delays no decision.
type healthProbes struct {
	Options
	byContainer map[string]*containerProbe
}

// containerProbe is the state of one container's health checks.
type containerProbe struct {
	wanted bool
	// prober belongs to the check that is under way.
	prober *reuseport.Prober

	mu       sync.Mutex
	checking bool
	at       time.Time
	last     probeResult
}

// probeResult is the outcome of one check.
type probeResult struct {
	health       checkpoint.Health
	notAccepting bool
	problem      string
}

// loadClientCert reads the kubelet's client certificate, which the probes present. The file also holds the key.
func (ps *healthProbes) loadClientCert() (*tls.Certificate, error) {
	path := ps.Node.Path(nodestate.KubeletClientCert)
	cert, err := tls.LoadX509KeyPair(path, path)
	return &cert, err
}

// lastResult returns the container's last result, and starts the next check if one is due.
func (ps *healthProbes) lastResult(ctx context.Context, container, url string) probeResult {
	p := ps.byContainer[container]
	if p == nil {
		p = &containerProbe{}
		ps.byContainer[container] = p
	}
	p.wanted = true
	p.mu.Lock()
	defer p.mu.Unlock()
	rest := healthyFor
	if p.last.health != checkpoint.Healthy {
		// The pause is zero at normal speed. On a slow machine, checks with no pause take the CPU from the server that is starting.
		rest = ps.Settings.Seat.ScaleDuration(time.Second) - time.Second
	}
	if !p.checking && time.Since(p.at) >= rest {
		p.checking = true
		go func() {
			got := ps.check(ctx, p, container, url)
			p.mu.Lock()
			defer p.mu.Unlock()
			if got.health != p.last.health {
				ps.Changed.Raise()
			}
			p.checking, p.at, p.last = false, time.Now(), got
		}()
	}
	return p.last
}

// check requests url once from the container's own process.
func (ps *healthProbes) check(ctx context.Context, p *containerProbe, container, url string) probeResult {
	if p.prober == nil {
		details, err := ps.Runtime.Inspect(ctx, container)
		if err != nil {
			return probeResult{health: checkpoint.Unknown, problem: err.Error()}
		}
		if p.prober, err = reuseport.NewProber(url, details.PID, ps.loadClientCert); err != nil {
			return probeResult{health: checkpoint.Unhealthy, problem: err.Error()}
		}
		p.prober.Timeout = ps.Settings.Seat.ScaleDuration(reuseport.AnswerTimeout)
		p.prober.Slowdown = ps.Settings.Seat.SlowdownFactor()
	}
	if err := p.prober.Check(ctx); err != nil {
		return probeResult{health: checkpoint.Unhealthy, notAccepting: reuseport.IsNotAccepting(err), problem: err.Error()}
	}
	return probeResult{health: checkpoint.Healthy}
}

// dropUnused removes the probes whose result was not asked for since the last call.
func (ps *healthProbes) dropUnused() {
	for container, p := range ps.byContainer {
		p.mu.Lock()
		if !p.wanted && !p.checking {
			if p.prober != nil {
				p.prober.Close()
			}
			delete(ps.byContainer, container)
		}
		p.wanted = false
		p.mu.Unlock()
	}
}

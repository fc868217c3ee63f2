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

// healthyFor is how long a good answer counts. A container that ends is noticed sooner, in the runtime.
const healthyFor = 3 * time.Second

// probes asks containers for their health in the background, so that a hung one holds up no decision.
type probes struct {
	Options
	byContainer map[string]*probe
}

type probe struct {
	wanted bool
	// prober belongs to the check that is under way.
	prober *reuseport.Prober

	mu       sync.Mutex
	checking bool
	at       time.Time
	last     answer
}

// answer is the outcome of one check.
type answer struct {
	health  checkpoint.Health
	deaf    bool
	trouble string
}

// loadClientCert reads the kubelet's client certificate, which the probes present. The file also holds the key.
func (ps *probes) loadClientCert() (*tls.Certificate, error) {
	path := ps.Node.Path(nodestate.KubeletClientCert)
	cert, err := tls.LoadX509KeyPair(path, path)
	return &cert, err
}

// ask returns the container's last answer, and starts the next check if one is due.
func (ps *probes) ask(ctx context.Context, container, url string) answer {
	p := ps.byContainer[container]
	if p == nil {
		p = &probe{}
		ps.byContainer[container] = p
	}
	p.wanted = true
	p.mu.Lock()
	defer p.mu.Unlock()
	rest := healthyFor
	if p.last.health != checkpoint.Healthy {
		// None at the usual speed. On a slow machine, checks without a break starve the server that is starting.
		rest = ps.Settings.Seat.Stretch(time.Second) - time.Second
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

func (ps *probes) check(ctx context.Context, p *probe, container, url string) answer {
	if p.prober == nil {
		details, err := ps.Runtime.Inspect(ctx, container)
		if err != nil {
			return answer{health: checkpoint.Unknown, trouble: err.Error()}
		}
		if p.prober, err = reuseport.NewProber(url, details.PID, ps.loadClientCert); err != nil {
			return answer{health: checkpoint.Unhealthy, trouble: err.Error()}
		}
		p.prober.Patience = ps.Settings.Seat.Stretch(reuseport.AnswerTimeout)
	}
	if err := p.prober.Check(ctx); err != nil {
		return answer{health: checkpoint.Unhealthy, deaf: reuseport.IsDeaf(err), trouble: err.Error()}
	}
	return answer{health: checkpoint.Healthy}
}

// sweep drops the probes that nobody has asked for since the last sweep.
func (ps *probes) sweep() {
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

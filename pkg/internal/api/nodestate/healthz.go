package nodestate

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/util/probe"
)

// KubeletProbe checks the health of whichever kubelet has the seat. It reuses one connection.
type KubeletProbe struct{ transport *http.Transport }

// NewKubeletProbe returns a probe that ignores proxy settings.
func NewKubeletProbe() KubeletProbe { return KubeletProbe{&http.Transport{DisableCompression: true}} }

// Check requests /healthz once, and returns an error unless the status is 200. Only ctx limits the wait.
func (p KubeletProbe) Check(ctx context.Context) error {
	code, _, err := probe.Get(ctx, p.transport, KubeletHealthz)
	switch code {
	case 0:
		return err
	case http.StatusOK:
		return nil // even if the body was cut short
	}
	return fmt.Errorf("%s answers %d %s", KubeletHealthz, code, http.StatusText(code))
}

// Close closes the idle connection.
func (p KubeletProbe) Close() { p.transport.CloseIdleConnections() }

// CheckKubelet is one Check on a new connection, for at most 5 s.
func CheckKubelet(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	p := NewKubeletProbe()
	defer p.Close()
	return p.Check(ctx)
}

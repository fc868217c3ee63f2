package nodestate

import (
	"context"
	"fmt"
	"io"
	"net/http"
)

// KubeletProbe asks whichever kubelet has the seat for its health, over a kept connection.
type KubeletProbe struct{ transport *http.Transport }

// NewKubeletProbe returns a probe that ignores proxy settings.
func NewKubeletProbe() KubeletProbe { return KubeletProbe{&http.Transport{DisableCompression: true}} }

// Check waits for an answer for as long as ctx lets it.
func (p KubeletProbe) Check(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, KubeletHealthz, nil)
	if err != nil {
		return err
	}
	response, err := p.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	_, _ = io.CopyN(io.Discard, response.Body, 1<<16) // frees the connection for the next check
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", KubeletHealthz, response.Status)
	}
	return nil
}

// Close drops the connection.
func (p KubeletProbe) Close() { p.transport.CloseIdleConnections() }

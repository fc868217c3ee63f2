package download

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	maxAttempts         = 4
	defaultRetryDelay   = 500 * time.Millisecond
	defaultStallTimeout = 30 * time.Second
)

// busyError is the error for status 503.
type busyError struct{ error }

// IsBusy reports whether a download failed because its server answered 503, as a peer does that has too many transfers.
func IsBusy(err error) bool { return errors.As(err, new(busyError)) }

// retry calls attempt until it succeeds or fails permanently, or has failed too often.
// A failure that came after new bytes is not counted and does not lengthen the pause, so a download finishes over a
// connection that keeps breaking.
func (d Downloader) retry(ctx context.Context, source *url.URL, attempt func() (progressed bool, err error)) error {
	delay := cmp.Or(d.retryDelay, defaultRetryDelay)
	for failures := 0; ; {
		progressed, err := attempt()
		switch {
		case err == nil:
			return nil
		case wait.IsPermanent(err):
			// The mark is dropped, so that it does not end a wait of the caller.
			return fmt.Errorf("download %s: %w", redactURL(source), errors.Unwrap(err))
		case !progressed:
			failures++
		}
		if failures == maxAttempts || wait.Sleep(ctx, (delay<<failures)/2) != nil {
			return fmt.Errorf("download %s: %w", redactURL(source), err)
		}
	}
}

// get requests source from offset on, and fails if the response stalls. The status is 200, or with an offset also 206 or 416.
func (d Downloader) get(ctx context.Context, source *url.URL, offset int64) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	timeout := cmp.Or(d.stallTimeout, defaultStallTimeout)
	body := &stallTimeoutBody{timeout: timeout, cancel: cancel}
	body.watchdog = time.AfterFunc(timeout, func() { cancel(fmt.Errorf("nothing arrived for %s", timeout)) })

	response, err := d.sendRequest(ctx, source, offset)
	if err != nil {
		body.stop()
		return nil, err
	}
	body.ReadCloser, response.Body = response.Body, body
	if err := statusError(response.StatusCode, offset > 0); err != nil {
		_ = response.Body.Close()
		return nil, err
	}
	return response, nil
}

func (d Downloader) sendRequest(ctx context.Context, source *url.URL, offset int64) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source.String(), nil)
	if err != nil {
		return nil, wait.Permanent(withoutURL(err))
	}
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	client := http.Client{Transport: d.transport()}
	response, err := client.Do(request)
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return nil, wait.Permanent(hint.Wrap(withoutURL(err)).Fix("check this host's clock and its CA certificates"))
	}
	return response, withoutURL(err)
}

// transport returns d.Transport, or else a transport that uses the proxy settings.
func (d Downloader) transport() http.RoundTripper {
	if d.Transport != nil {
		return d.Transport
	}
	proxy := proxyConfig(httpproxy.FromEnvironment(), d.Proxy).ProxyFunc()
	return &http.Transport{
		Proxy: func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
		// Offsets and checksums are of the bytes as they are stored.
		DisableCompression: true,
		DisableKeepAlives:  true,
	}
}

// withoutURL removes net/http's url.Error from around err, since its text shows user names and signed queries.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}

// statusError returns the error for an HTTP status, or nil if the download can use the response. Errors that a
// retry cannot fix are marked permanent.
func statusError(code int, ranged bool) error {
	answer := fmt.Errorf("the server answers %d %s", code, http.StatusText(code))
	switch {
	case code == http.StatusOK, ranged && (code == http.StatusPartialContent || code == http.StatusRequestedRangeNotSatisfiable):
		return nil
	case code == http.StatusNotFound:
		return wait.Permanent(hint.Wrap(answer).Fix("check that this version was released, and that the release URL carries it"))
	case code == http.StatusServiceUnavailable:
		return busyError{answer}
	case code >= http.StatusInternalServerError, code == http.StatusTooManyRequests, code == http.StatusRequestTimeout:
		return answer
	default:
		return wait.Permanent(hint.Wrap(answer).Fix("check the release URL, its credentials and the proxy settings"))
	}
}

// proxyConfig fills the empty fields of config from NAME=value pairs.
func proxyConfig(config *httpproxy.Config, variables []string) *httpproxy.Config {
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		switch strings.ToUpper(name) {
		case "HTTP_PROXY":
			config.HTTPProxy = cmp.Or(config.HTTPProxy, value)
		case "HTTPS_PROXY":
			config.HTTPSProxy = cmp.Or(config.HTTPSProxy, value)
		case "NO_PROXY":
			config.NoProxy = cmp.Or(config.NoProxy, value)
		}
	}
	return config
}

// stallTimeoutBody is a response body that cancels its request when no byte arrives within timeout.
type stallTimeoutBody struct {
	io.ReadCloser
	timeout  time.Duration
	watchdog *time.Timer
	cancel   context.CancelCauseFunc
}

func (b *stallTimeoutBody) Read(p []byte) (int, error) {
	b.watchdog.Reset(b.timeout)
	return b.ReadCloser.Read(p)
}

func (b *stallTimeoutBody) Close() error {
	defer b.stop()
	return b.ReadCloser.Close()
}

func (b *stallTimeoutBody) stop() {
	b.watchdog.Stop()
	b.cancel(nil)
}

// Package probe sends the HTTP requests of health checks.
package probe

import (
	"context"
	"io"
	"net/http"
)

// maxBody is the most that Get reads of a response.
const maxBody = 64 << 10

// Get requests url once, and returns the status code and the beginning of the body. It follows no redirect.
// The transport decides on TLS, on proxies, and whether the connection is kept for the next call.
func Get(ctx context.Context, transport http.RoundTripper, url string) (code int, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, nil, err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err = io.ReadAll(io.LimitReader(response.Body, maxBody))
	return response.StatusCode, body, err
}

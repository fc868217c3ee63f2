package image

import (
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

const maxRedirects = 10

// privateStorage is a transport that lets a registry keep its content at another private IP address, as Harbor does with MinIO.
// The library refuses every such address. Link-local addresses, where clouds serve instance metadata, are left for it to refuse.
type privateStorage struct{ http.RoundTripper }

func (p privateStorage) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := p.RoundTripper.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	location, err := response.Location()
	if err != nil || !isContentPath(request.URL.Path) || location.Hostname() == request.URL.Hostname() || !isPrivateIP(location) {
		return response, nil
	}
	isRead := request.Method == http.MethodGet || request.Method == http.MethodHead
	switch {
	case response.StatusCode == http.StatusAccepted:
		// The location is where an upload continues. The library accepts it if it is on the host of the response's request,
		// and adds credentials only for the registry's own host.
		response.Request = &http.Request{Method: request.Method, URL: location}
	case isRead && response.StatusCode/100 == 3:
		_ = response.Body.Close()
		return p.readFrom(location, request)
	}
	return response, nil
}

// readFrom repeats a GET or HEAD request at location, without the registry's credentials.
func (p privateStorage) readFrom(location *url.URL, original *http.Request) (*http.Response, error) {
	request := original.Clone(original.Context())
	request.URL, request.Host = location, ""
	request.Header.Del("Authorization")
	client := http.Client{Transport: p.RoundTripper, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) >= maxRedirects {
			return errors.New("the registry's storage redirects too often")
		} else if !isPrivateIP(next.URL) {
			return errors.New("the registry's storage redirects to a host that is not a private IP address")
		}
		return nil
	}}
	response, err := client.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // the url.Error holds the location, whose query may hold a signature
	}
	// The library would take a challenge for the registry's own, and answer it with the registry's credentials.
	response.Header.Del("WWW-Authenticate")
	return response, nil
}

// isContentPath reports whether a URL's path is that of a blob, an upload or a manifest.
func isContentPath(path string) bool {
	return strings.Contains(path, "/blobs/") || strings.Contains(path, "/manifests/")
}

// isPrivateIP reports whether a URL's host is a private or loopback IP address.
func isPrivateIP(u *url.URL) bool {
	address, err := netip.ParseAddr(u.Hostname())
	return err == nil && (address.IsPrivate() || address.IsLoopback())
}

package image

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	connectTimeout = 15 * time.Second
	// responseTimeout leaves a registry time to move a layer into its storage.
	responseTimeout = 2 * time.Minute
)

// registryFixes are the advice for failures that a push and a pull resolve in different ways.
type registryFixes struct{ denied, rejected, plainHTTP, network string }

// registryClient calls the library for one repository, with retries and with errors that carry a fix.
type registryClient struct {
	repository name.Repository
	fixes      registryFixes
	// transport adds the credentials, and switches to the scheme on which the registry answered.
	transport http.RoundTripper
}

// connect logs in to the registry with Docker's credentials. Plain HTTP needs insecure.
func (c *registryClient) connect(ctx context.Context, scope string, insecure bool) error {
	credentials, err := wait.Call(ctx, func() (authn.Authenticator, error) { return authn.Resolve(ctx, authn.DefaultKeychain, c.repository) })
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return hint.Errorf("read the credentials for %s: %w", c.repository.RegistryStr(), err).
			Fix("fix Docker's config.json, or set $DOCKER_CONFIG to another directory")
	}
	var base http.RoundTripper = &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout:   connectTimeout,
		ResponseHeaderTimeout: responseTimeout,
		DisableKeepAlives:     true,
		DisableCompression:    true,
	}
	registry := c.repository.Registry
	if !insecure {
		base = httpsOnly{base}
	} else if registry, err = name.NewRegistry(registry.Name(), name.Insecure); err != nil {
		return err
	}
	base = privateStorage{base}
	return c.retry(ctx, func(ctx context.Context) (err error) {
		c.transport, err = transport.NewWithContext(ctx, registry, credentials, base, []string{c.repository.Scope(scope)})
		return err
	})
}

// options make the library use the client's transport. The library's own retries are off, since their pauses ignore ctx.
func (c *registryClient) options(ctx context.Context) []remote.Option {
	return []remote.Option{remote.WithContext(ctx), remote.WithTransport(c.transport), remote.WithRetryBackoff(remote.Backoff{Steps: 1})}
}

// retry calls request up to three times, and adds a fix to its last error.
func (c *registryClient) retry(ctx context.Context, request func(context.Context) error) error {
	backoff := wait.Options{Interval: 500 * time.Millisecond, MaxInterval: time.Second, Attempts: 3}
	return backoff.Until(ctx, "the registry", func(ctx context.Context) error {
		err := request(ctx)
		if err == nil {
			return nil
		}
		// The query of an upload's URL, or of a redirect, may hold a signature.
		if failure, ok := errors.AsType[*url.Error](err); ok {
			failure.URL, _, _ = strings.Cut(failure.URL, "?")
		}
		fix, temporary := c.fixFor(err)
		if !temporary {
			return wait.Permanent(hint.Wrap(err).Fix("%s", fix))
		}
		return hint.Wrap(err).Fix("%s", fix)
	})
}

// fixFor returns the advice for a failed request, and whether another attempt could succeed.
func (c *registryClient) fixFor(err error) (fix string, temporary bool) {
	response, responded := errors.AsType[*transport.Error](err)
	switch {
	case responded && (response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden):
		return c.fixes.denied, false
	case responded:
		return c.fixes.rejected, response.Temporary() || response.StatusCode >= http.StatusInternalServerError
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "trust the registry's CA on this machine, or name its certificate in $SSL_CERT_FILE", false
	case errors.Is(err, http.ErrSchemeMismatch), errors.As(err, new(tls.RecordHeaderError)):
		return "if this registry is meant to speak plain HTTP, " + c.fixes.plainHTTP, false
	default:
		return c.fixes.network, true
	}
}

// httpsOnly is a transport that refuses plain HTTP, to which the library would fall back for every private address.
type httpsOnly struct{ http.RoundTripper }

func (h httpsOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" {
		return nil, errors.New("plain HTTP is refused unless it is asked for")
	}
	return h.RoundTripper.RoundTrip(request)
}

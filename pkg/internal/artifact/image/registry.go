package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	connectTimeout = 15 * time.Second
	// answerTimeout leaves a registry time to move a layer into its storage.
	answerTimeout = 2 * time.Minute
)

// repository makes the few requests of a push or a pull. The library's own client would link zstd and more into every daemon.
type repository struct {
	client *http.Client
	base   *url.URL
}

func dockerCredentials(ctx context.Context, of name.Repository) (authn.Authenticator, error) {
	credentials, err := wait.Call(ctx, func() (authn.Authenticator, error) { return authn.Resolve(ctx, authn.DefaultKeychain, of) })
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, hint.Errorf("read the credentials for %s: %w", of.RegistryStr(), err).
			Fix("mend Docker's config.json, or set $DOCKER_CONFIG to another directory")
	}
	return credentials, nil
}

func connect(ctx context.Context, to name.Repository, scope string, credentials authn.Authenticator, insecure bool) (repository, error) {
	var wire http.RoundTripper = &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout:   connectTimeout,
		ResponseHeaderTimeout: answerTimeout,
		DisableKeepAlives:     true,
		DisableCompression:    true,
	}
	registry := to.Registry
	var err error
	if !insecure {
		wire = httpsOnly{wire}
	} else if registry, err = name.NewRegistry(registry.Name(), name.Insecure); err != nil {
		return repository{}, err
	}
	authorized, err := transport.NewWithContext(ctx, registry, credentials, wire, []string{to.Scope(scope)})
	// The transport changes the scheme to the one on which the registry answered.
	base := &url.URL{Scheme: "https", Host: registry.Name(), Path: "/v2/" + to.RepositoryStr()}
	return repository{&http.Client{Transport: authorized}, base}, err
}

// httpsOnly stops the library from falling back to plain HTTP, as it does for every private address.
type httpsOnly struct{ http.RoundTripper }

func (h httpsOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" {
		return nil, errors.New("plain HTTP is refused unless it is asked for")
	}
	return h.RoundTripper.RoundTrip(request)
}

func (r repository) putBlob(ctx context.Context, b blob) error {
	// Whatever keeps the registry from saying that it has the blob, the upload tells of it better.
	if _, err := r.send(ctx, http.MethodHead, r.base.JoinPath("blobs", b.Digest.String()), blob{}, http.StatusOK); err == nil {
		return nil
	}
	upload, err := r.send(ctx, http.MethodPost, r.base.JoinPath("blobs", "uploads/"), blob{}, http.StatusAccepted)
	if err != nil {
		return err
	} else if upload == nil {
		return errors.New("the registry names no place for the upload")
	}
	query := upload.Query()
	query.Set("digest", b.Digest.String())
	upload.RawQuery = query.Encode()
	b.MediaType = "application/octet-stream"
	_, err = r.send(ctx, http.MethodPut, upload, b, http.StatusCreated)
	return err
}

func (r repository) putManifest(ctx context.Context, reference string, manifest blob) error {
	_, err := r.send(ctx, http.MethodPut, r.base.JoinPath("manifests", reference), manifest, http.StatusCreated, http.StatusOK, http.StatusAccepted)
	return err
}

// send makes one request, and returns the answer's Location if it has one.
func (r repository) send(ctx context.Context, method string, target *url.URL, body blob, good ...int) (*url.URL, error) {
	request, err := http.NewRequestWithContext(ctx, method, target.String(), nil)
	if err != nil {
		return nil, err
	}
	if body.open != nil {
		request.Header.Set("Content-Type", string(body.MediaType))
		request.Body, request.ContentLength = io.NopCloser(body.open()), body.Size
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(body.open()), nil }
	}
	response, err := r.do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	location, _ := response.Location()
	return location, transport.CheckError(response, good...)
}

func (r repository) do(request *http.Request) (*http.Response, error) {
	response, err := r.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		// The query of an upload's URL, or of a redirect, may be signed, so it is not shown.
		return nil, fmt.Errorf("%s %s: %w", request.Method, request.URL.Path, failure.Err)
	}
	return response, err
}

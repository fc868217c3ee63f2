package image

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

const (
	attempts   = 3
	retryDelay = 250 * time.Millisecond
	trustTheCA = "trust the registry's CA on this machine, or name its certificate in $SSL_CERT_FILE"
)

// Push uploads what the registry lacks, with Docker's credentials. The tag moves last,
// so an interrupted push changes nothing that nodes see. Plain HTTP needs insecure.
func (i Image) Push(ctx context.Context, to Name, insecure bool) error {
	credentials, err := dockerCredentials(ctx, to.tag.Repository)
	if err != nil {
		return err
	}
	err = retry(ctx, func() error { return i.push(ctx, to, credentials, insecure) }, func(err error) (string, bool) { return diagnose(err, to) })
	if err != nil {
		return fmt.Errorf("push %s: %w", to, err)
	}
	return nil
}

// retry repeats what may pass at another attempt, and adds the fix to a last error.
func retry(ctx context.Context, do func() error, diagnose func(error) (fix string, mayPass bool)) error {
	for attempt := 1; ; attempt++ {
		err := do()
		if err == nil {
			return nil
		}
		fix, mayPass := diagnose(err)
		if mayPass && attempt < attempts {
			select {
			case <-time.After(retryDelay << attempt):
				continue
			case <-ctx.Done():
			}
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return hint.Wrap(err).Fix("%s", fix)
	}
}

func (i Image) push(ctx context.Context, to Name, credentials authn.Authenticator, insecure bool) error {
	r, err := connect(ctx, to.tag.Repository, transport.PushScope, credentials, insecure)
	if err != nil {
		return err
	}
	for _, v := range i.variants {
		for _, b := range []blob{v.layer, v.config} {
			if err := r.putBlob(ctx, b); err != nil {
				return err
			}
		}
		if i.root.MediaType.IsIndex() {
			if err := r.putManifest(ctx, v.manifest.Digest.String(), v.manifest); err != nil {
				return err
			}
		}
	}
	return r.putManifest(ctx, to.tag.TagStr(), i.root)
}

// diagnose gives the way out of a failed push, and whether another attempt could succeed.
func diagnose(err error, to Name) (fix string, mayPass bool) {
	answer, answered := errors.AsType[*transport.Error](err)
	switch {
	case answered && (answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden):
		return "run 'docker login " + to.tag.RegistryStr() + "' as a user who may push to this repository", false
	case answered:
		return "check the repository's name, and that the registry takes OCI images", answer.Temporary() || answer.StatusCode >= http.StatusInternalServerError
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return trustTheCA, false
	case errors.Is(err, http.ErrSchemeMismatch), errors.As(err, new(tls.RecordHeaderError)):
		return "if this registry is meant to speak plain HTTP, add --insecure", false
	default:
		return "check the registry's address and the proxy settings", true
	}
}

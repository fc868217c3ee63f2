package image

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
)

// Remote is an image in a registry, of which all but the layers has been fetched.
type Remote struct {
	Contents
	from      repository
	documents map[v1.Hash][]byte
}

// Find looks an image up with Docker's credentials.
func Find(ctx context.Context, ref Reference, arch string, mirrors Mirrors) (*Remote, error) {
	at, insecure, err := mirrors.locate(ref.ref.Context())
	if err != nil {
		return nil, err
	}
	credentials, err := dockerCredentials(ctx, at)
	if err != nil {
		return nil, err
	}
	r := &Remote{documents: map[v1.Hash][]byte{}}
	err = retry(ctx, func() (err error) {
		if r.from, err = connect(ctx, at, transport.PullScope, credentials, insecure); err != nil {
			return err
		}
		return r.walk(ctx, ref.ref.Identifier(), arch)
	}, func(err error) (string, bool) { return diagnosePull(err, at.RegistryStr()) })
	if err != nil {
		return nil, fmt.Errorf("look up %s at %s: %w", ref, at.RegistryStr(), err)
	}
	return r, nil
}

func (r *Remote) walk(ctx context.Context, identifier, arch string) error {
	root, err := r.get(ctx, "manifests", identifier)
	if err != nil {
		return err
	}
	r.Contents, err = Walk(root, arch, func(d v1.Descriptor) (_ []byte, err error) {
		switch {
		case r.documents[d.Digest] != nil:
		case d.MediaType.IsImage():
			_, err = r.get(ctx, "manifests", d.Digest.String())
		default:
			_, err = r.get(ctx, "blobs", d.Digest.String())
		}
		return r.documents[d.Digest], err
	})
	return err
}

// get fetches one document, and checks it if it is asked for by digest.
func (r *Remote) get(ctx context.Context, kind, identifier string) (d v1.Descriptor, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.from.base.JoinPath(kind, identifier).String(), nil)
	if err != nil {
		return d, err
	}
	request.Header.Set("Accept", string(types.OCIImageIndex+","+types.DockerManifestList+","+types.OCIManifestSchema1+","+types.DockerManifestSchema2+",*/*"))
	response, err := r.from.do(request)
	if err != nil {
		return d, err
	}
	defer func() { _ = response.Body.Close() }()
	if err := transport.CheckError(response, http.StatusOK); err != nil {
		return d, err
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, maxDocumentSize+1))
	if err != nil {
		return d, err
	} else if len(data) > maxDocumentSize {
		return d, fmt.Errorf("%s is larger than %d MiB", identifier, maxDocumentSize>>20)
	}
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	d.MediaType = types.MediaType(mediaType)
	d.Digest, d.Size, _ = v1.SHA256(bytes.NewReader(data))
	if strings.Contains(identifier, ":") && identifier != d.Digest.String() {
		return d, fmt.Errorf("the registry answers with %s when asked for %s", d.Digest, identifier)
	}
	r.documents[d.Digest] = data
	return d, nil
}

// Read hands one of the image's blobs to use, once it is whole and checked. A layer passes through the downloader's Dir.
func (r *Remote) Read(ctx context.Context, downloader download.Downloader, blob v1.Descriptor, use func(io.Reader) error) error {
	if data, ok := r.documents[blob.Digest]; ok {
		return use(bytes.NewReader(data))
	}
	downloader.Transport, downloader.MaxSize = r.from.client.Transport, max(blob.Size, 1)
	return downloader.Read(ctx, r.from.base.JoinPath("blobs", blob.Digest.String()), blob.Digest.Hex, use)
}

func diagnosePull(err error, registry string) (fix string, mayPass bool) {
	answer, answered := errors.AsType[*transport.Error](err)
	switch {
	case answered && (answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden):
		return "check the image's name, or run 'docker login " + registry + "'", false
	case answered:
		return "check the image's name and tag, and that this registry carries it", answer.Temporary() || answer.StatusCode >= http.StatusInternalServerError
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return trustTheCA, false
	case errors.Is(err, http.ErrSchemeMismatch), errors.As(err, new(tls.RecordHeaderError)):
		return "if this registry is meant to speak plain HTTP, give its http:// URL in --mirror", false
	case errors.As(err, new(net.Error)), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "check the registry's address and the proxy settings, or name another with --mirror", true
	default:
		return "check the image's name and --arch", false
	}
}

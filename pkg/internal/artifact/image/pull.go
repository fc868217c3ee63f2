package image

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"mime"
	"net/url"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// Remote is an image in a registry. Its index, manifest and config have been fetched, and its layers have not.
type Remote struct {
	Contents
	client *registryClient
	// documents are the index, the manifest and the config, by digest.
	documents map[v1.Hash][]byte
}

// Find looks up an image for linux/arch at its registry or that registry's mirror, with Docker's credentials.
func Find(ctx context.Context, ref Reference, arch string, mirrors Mirrors, downloader download.Downloader) (*Remote, error) {
	repository, insecure, err := mirrors.repositoryFor(ref.ref.Context())
	if err != nil {
		return nil, err
	}
	r := &Remote{documents: map[v1.Hash][]byte{}}
	r.client = &registryClient{repository: repository, fixes: registryFixes{
		denied:    "check the image's name, or run 'docker login " + repository.RegistryStr() + "'",
		rejected:  "check the image's name and tag, and that this registry carries it",
		plainHTTP: "give its http:// URL in --mirror",
		network:   "check the registry's address and the proxy settings, or name another with --mirror",
	}}
	if err = r.client.connect(ctx, transport.PullScope, insecure); err == nil {
		err = r.fetchDocuments(ctx, downloader, ref.ref.Identifier(), arch)
	}
	if err == nil {
		return r, nil
	}
	// Every failed request has a fix, so an error without one is about the image's content.
	if _, fix := hint.Split(err); fix == "" && ctx.Err() == nil {
		err = hint.Wrap(err).Fix("check the image's name and --arch")
	}
	return nil, fmt.Errorf("look up %s at %s: %w", ref, repository.RegistryStr(), err)
}

// fetchDocuments fetches the index, manifest and config of the image with that tag or digest, and sets Contents.
func (r *Remote) fetchDocuments(ctx context.Context, downloader download.Downloader, identifier, arch string) error {
	root, err := r.fetchManifest(ctx, identifier)
	if err != nil {
		return err
	}
	r.Contents, err = ResolveContents(root, arch, func(d v1.Descriptor) (_ []byte, err error) {
		if d.MediaType.IsImage() && r.documents[d.Digest] == nil {
			_, err = r.fetchManifest(ctx, d.Digest.String())
			return r.documents[d.Digest], err
		}
		err = r.ReadBlob(ctx, downloader, d, func(content io.Reader) (err error) {
			r.documents[d.Digest], err = io.ReadAll(content)
			return err
		})
		return r.documents[d.Digest], err
	})
	return err
}

// fetchManifest adds the manifest or index with that tag or digest to the documents. The library verifies a digest.
func (r *Remote) fetchManifest(ctx context.Context, identifier string) (v1.Descriptor, error) {
	var ref name.Reference = r.client.repository.Tag(identifier)
	if strings.Contains(identifier, ":") {
		ref = r.client.repository.Digest(identifier)
	}
	var fetched *remote.Descriptor
	err := r.client.retry(ctx, func(ctx context.Context) (err error) {
		ctx, cancel := context.WithTimeout(ctx, responseTimeout)
		defer cancel()
		fetched, err = remote.Get(ref, r.client.options(ctx)...)
		return err
	})
	if err != nil {
		return v1.Descriptor{}, err
	} else if fetched.Size > maxDocumentSize {
		return v1.Descriptor{}, fmt.Errorf("%s is larger than %d MiB", identifier, maxDocumentSize>>20)
	}
	r.documents[fetched.Digest] = fetched.Manifest
	mediaType, _, _ := mime.ParseMediaType(string(fetched.MediaType))
	return v1.Descriptor{MediaType: types.MediaType(mediaType), Digest: fetched.Digest, Size: fetched.Size}, nil
}

// ReadBlob passes one of the image's blobs to use, once it is complete and verified.
// It downloads with the downloader and not with the library, which cannot resume a download.
func (r *Remote) ReadBlob(ctx context.Context, downloader download.Downloader, blob v1.Descriptor, use func(io.Reader) error) error {
	if data, ok := r.documents[blob.Digest]; ok {
		return use(bytes.NewReader(data))
	}
	repository := r.client.repository
	source := &url.URL{Scheme: "https", Host: repository.RegistryStr(), Path: "/v2/" + repository.RepositoryStr()}
	downloader.Transport = r.client.transport
	downloader.MaxSize = max(blob.Size, 1)
	if err := downloader.Read(ctx, source.JoinPath("blobs", blob.Digest.String()), blob.Digest.Hex, use); err != nil {
		// A downloader's fix is about release sites, so it is replaced.
		cause, _ := hint.Split(err)
		return hint.Errorf("%s", cause).Fix("check the registry and the room in $TMPDIR, then run the same command again")
	}
	return nil
}

package image

import (
	"context"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Push uploads the blobs that the registry lacks, with Docker's credentials. The tag is written last,
// so an interrupted push changes nothing that nodes see. Plain HTTP needs insecure.
func (i Image) Push(ctx context.Context, to Name, insecure bool) error {
	client := &registryClient{repository: to.tag.Repository, fixes: registryFixes{
		denied:    "run 'docker login " + to.tag.RegistryStr() + "' as a user who may push to this repository",
		rejected:  "check the repository's name, and that the registry takes OCI images",
		plainHTTP: "add --insecure",
		network:   "check the registry's address and the proxy settings",
	}}
	err := client.connect(ctx, transport.PushScope, insecure)
	if err == nil {
		err = client.retry(ctx, func(ctx context.Context) error { return i.upload(to, client.options(ctx)) })
	}
	if err != nil {
		return fmt.Errorf("push %s: %w", to, err)
	}
	return nil
}

// upload writes each blob before the manifest that refers to it.
func (i Image) upload(to Name, options []remote.Option) error {
	for _, v := range i.archImages {
		for _, b := range []blob{v.layer, v.config} {
			layer, _ := partial.CompressedToLayer(uploadable{b}) // it never fails
			if err := remote.WriteLayer(to.tag.Repository, layer, options...); err != nil {
				return err
			}
		}
		if i.root.MediaType.IsIndex() {
			if err := remote.Put(to.tag.Digest(v.manifest.Digest.String()), uploadable{v.manifest}, options...); err != nil {
				return err
			}
		}
	}
	return remote.Put(to.tag, uploadable{i.root}, options...)
}

// uploadable hands a blob's exact bytes to the library, as a layer or as a manifest, so that its digest stays the same.
type uploadable struct{ blob blob }

func (u uploadable) Digest() (v1.Hash, error)            { return u.blob.Digest, nil }
func (u uploadable) Size() (int64, error)                { return u.blob.Size, nil }
func (u uploadable) MediaType() (types.MediaType, error) { return u.blob.MediaType, nil }
func (u uploadable) Compressed() (io.ReadCloser, error)  { return io.NopCloser(u.blob.open()), nil }
func (u uploadable) RawManifest() ([]byte, error)        { return io.ReadAll(u.blob.open()) }

// Push-image makes an image of uncompressed tar layers, and pushes it to a
// registry that listens on a Unix socket.
package main

import (
	"context"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func main() {
	socket := flag.String("socket", "", "the registry's socket")
	ref := flag.String("name", "", "repository:tag")
	entrypoint := flag.String("entrypoint", "", "the image's entrypoint")
	cmd := flag.String("cmd", "", "the image's default command")
	user := flag.String("user", "0", "the image's user")
	flag.Parse()

	image, err := assemble(flag.Args(), v1.Config{
		Entrypoint: strings.Fields(*entrypoint),
		Cmd:        strings.Fields(*cmd),
		User:       *user,
		Env:        []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
		WorkingDir: "/",
	})
	if err == nil {
		err = push(context.Background(), *socket, *ref, image)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "push %s: %v\n", *ref, err)
		os.Exit(1)
	}
}

func assemble(layers []string, config v1.Config) (v1.Image, error) {
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: "amd64", Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	image = mutate.ConfigMediaType(mutate.MediaType(image, types.OCIManifestSchema1), types.OCIConfigJSON)
	for _, path := range layers {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		image, err = mutate.AppendLayers(image, static.NewLayer(data, types.OCIUncompressedLayer))
		if err != nil {
			return nil, err
		}
	}
	return image, nil
}

func push(ctx context.Context, socket, ref string, image v1.Image) error {
	tag, err := name.NewTag("localhost:5000/"+ref, name.Insecure)
	if err != nil {
		return err
	}
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}
	return remote.Write(tag, image, remote.WithContext(ctx), remote.WithTransport(transport))
}

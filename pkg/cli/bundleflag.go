package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// bundleFlag is the value of --bundle.
type bundleFlag string

func (f *bundleFlag) String() string { return string(*f) }
func (f *bundleFlag) Type() string   { return "file" }

// Set keeps an unset shell variable from sending a command to the network.
func (f *bundleFlag) Set(path string) error {
	if path == "" {
		return errors.New("give a path")
	}
	*f = bundleFlag(path)
	return nil
}

func (f *bundleFlag) addTo(cmd *cobra.Command) {
	cmd.Flags().Var(f, "bundle", "`file` from 'bootlet bundle create', in place of registries and release sites")
	_ = cmd.MarkFlagFilename("bundle")
}

// open verifies the bundle, as a step on standard error. Without the flag it returns nil.
func (f *bundleFlag) open(cmd *cobra.Command) (b *bundle.Bundle, err error) {
	if *f == "" {
		return nil, nil
	}
	err = ui.NewReporter(cmd.ErrOrStderr()).Step("Verify "+f.String(), func(*ui.Step) (err error) {
		b, err = bundle.Open(cmd.Context(), f.String())
		return err
	})
	return b, err
}

// defaultTo puts a bundle's version and image repository above the environment's, and below the file's and the flags'.
func (f *clusterFlags) defaultTo(b *bundle.Bundle) {
	if b != nil {
		f.environment = append(f.environment,
			config.Setting{Origin: "--bundle", Field: "kubernetesVersion", Apply: func(c *config.Cluster) { c.KubernetesVersion = b.KubernetesVersion }},
			config.Setting{Origin: "--bundle", Field: "imageRepository", Apply: func(c *config.Cluster) { c.ImageRepository = b.ImageRepository }})
	}
}

package cli

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/versions"
)

type versionInfo struct {
	Version           string `json:"version"`
	Platform          string `json:"platform"`
	DefaultKubernetes string `json:"defaultKubernetesVersion"`
}

func (v versionInfo) WriteText(out io.Writer) error {
	_, err := fmt.Fprintf(out, "bootlet %s %s, default Kubernetes %s\n", v.Version, v.Platform, v.DefaultKubernetes)
	return err
}

func newVersion() *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Show bootlet's version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			info := versionInfo{Version: "(devel)", Platform: runtime.GOOS + "/" + runtime.GOARCH, DefaultKubernetes: versions.DefaultVersion()}
			if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
				info.Version = build.Main.Version
			}
			return output.print(cmd.OutOrStdout(), info)
		},
	}
	output.addTo(cmd)
	return cmd
}

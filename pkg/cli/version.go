package cli

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/versions"
)

// versionInfo is what 'bootlet version' prints.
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
	var output outputFlag
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Show bootlet's version",
		Example: "  bootlet version -o json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			info := versionInfo{Version: "(devel)", Platform: runtime.GOOS + "/" + runtime.GOARCH, DefaultKubernetes: versions.DefaultVersion()}
			if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
				info.Version = build.Main.Version
			}
			return output.print(info)
		},
	}
	output.addTo(cmd)
	return cmd
}

package cli

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// releaseURLVariable is the environment variable that gives --release-url its default.
const releaseURLVariable = "BOOTLET_RELEASE_URL"

// addStepFlags adds --timeout and --dry-run to a command that runs a list of steps.
func addStepFlags(cmd *cobra.Command, timeout *time.Duration, dryRun *bool) {
	cmd.Flags().DurationVar(timeout, "timeout", 5*time.Minute, "how long each step may wait for the cluster")
	cmd.Flags().BoolVar(dryRun, "dry-run", false, "check everything and list the steps, but change nothing")
}

// addDrainAllowFlags adds the flags that let a drain evict pods which it would otherwise refuse to evict.
func addDrainAllowFlags(cmd *cobra.Command, allow *drain.Allow) {
	flags := cmd.Flags()
	flags.BoolVar(&allow.DeleteEmptyDirData, "delete-emptydir-data", false, "let a drain evict pods with emptyDir volumes, whose data is lost")
	flags.BoolVar(&allow.DeleteBarePods, "delete-bare-pods", false, "let a drain evict pods with no controller, which nothing replaces")
}

func drainModes() []string { return []string{drain.Auto, drain.Always, drain.Never} }

func addDrainFlag(cmd *cobra.Command, mode *string, defaultHelp string) {
	cmd.Flags().StringVar(mode, "drain", "", "when nodes are drained: auto, always or never (default: "+defaultHelp+")")
	completeFlag(cmd, "drain", drainModes())
}

func checkDrainFlag(cmd *cobra.Command, mode string) error {
	if cmd.Flags().Changed("drain") && !slices.Contains(drainModes(), mode) {
		return errors.New("--drain: use auto, always or never")
	}
	return nil
}

// completeFlag makes the shell complete a flag with these values.
func completeFlag(cmd *cobra.Command, flag string, values []string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

// checkPositiveDuration returns an error if the command line sets that duration flag to zero or less.
func checkPositiveDuration(cmd *cobra.Command, flag string) error {
	if value, _ := cmd.Flags().GetDuration(flag); cmd.Flags().Changed(flag) && value <= 0 {
		return fmt.Errorf("--%s must be more than 0s", flag)
	}
	return nil
}

// checkReleaseURL accepts an HTTP or HTTPS URL, or none. The error does not repeat the URL, which may hold a password.
func checkReleaseURL(text string) error {
	if u, err := url.Parse(text); text != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return hint.Errorf("--release-url or $%s is not a usable URL", releaseURLVariable).Fix("write it like https://host/path")
	}
	return nil
}

// flagError puts the flag's name before err. It returns nil if err is nil.
func flagError(flag string, err error) error {
	if err != nil {
		return fmt.Errorf("--%s: %w", flag, err)
	}
	return nil
}

// bundleFlag is the value of --bundle: the path of a bundle.
type bundleFlag string

func (f *bundleFlag) String() string { return string(*f) }
func (f *bundleFlag) Type() string   { return "file" }

// Set refuses an empty path, so that an unset shell variable does not make the command use the network.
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

// open opens and verifies the bundle. It returns nil if the flag is not given.
func (f *bundleFlag) open(cmd *cobra.Command) (*bundle.Bundle, error) {
	if *f == "" {
		return nil, nil
	}
	return runStep(cmd, "Verify "+f.String(), func() (*bundle.Bundle, error) { return bundle.Open(cmd.Context(), f.String()) })
}

// openAsRoot is open for a command that needs root. It checks that first, since verifying a bundle takes a while.
func (f *bundleFlag) openAsRoot(cmd *cobra.Command) (*bundle.Bundle, error) {
	if err := requireRoot(cmd); err != nil {
		return nil, err
	}
	return f.open(cmd)
}

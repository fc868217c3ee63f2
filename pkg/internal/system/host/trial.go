package host

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

const (
	// TrialUnit supervises the trial of a new build of bootlet. It exists only while it runs.
	TrialUnit = "bootlet-trial.service"
	// TrialDir is on tmpfs, and systemd removes it with TrialUnit: nothing in it outlives the trial.
	TrialDir  = nodestate.RunDir + "/trial"
	trialLink = TrialDir + "/bootlet"
	// trialEnv is the environment variable in which ExecTrialVersion records the version that it has executed.
	trialEnv = "BOOTLET_ON_TRIAL"
)

// BeginTrial makes the agent, the API proxy and the self-hosted kubelet's runner use this version from their next start.
func BeginTrial(version string) error { return fsutil.Symlink(version, trialLink) }

// EndTrial undoes BeginTrial: from their next start, those processes use nodestate.Binary.
func EndTrial() error { return fsutil.Remove(trialLink) }

// Program returns the path of the bootlet binary on trial or, with none, of the installed one.
func Program() string {
	// The second is how the kubelet pod sees the link before it has entered the host.
	for _, link := range []string{trialLink, "/proc/1/root" + trialLink} {
		if version, err := os.Readlink(link); err == nil {
			return version
		}
	}
	return nodestate.Binary
}

// ExecTrialVersion replaces this process with the bootlet on trial, if there is one and this is not it.
// In a pod that happens inside the container, where a build that needs the host's libraries fails.
func ExecTrialVersion(ctx context.Context) error {
	version := Program()
	// The new program would miss a signal that this one has already received.
	if version == nodestate.Binary || version == os.Getenv(trialEnv) || ctx.Err() != nil {
		return nil
	}
	if err := os.Setenv(trialEnv, version); err != nil {
		return err
	}
	err := unix.Exec(version, os.Args, os.Environ())
	return hint.Errorf("the bootlet on trial, %s, does not start here: %w", version, err).Fix("it must be a statically linked program")
}

// WasStartedOnTrial reports whether ExecTrialVersion has executed this version in a process,
// even if that has executed another program since.
func WasStartedOnTrial(pid int, version string) bool {
	environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)) // a process that is gone has none
	return slices.Contains(strings.Split(string(environment), "\x00"), trialEnv+"="+version)
}

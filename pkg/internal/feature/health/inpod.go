package health

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
)

const (
	// probeDir is where manifests/probe.yaml mounts the probe pod's volumes.
	probeDir = "/probe"
	// inPodTimeout is how long a check in the probe pod waits for an answer.
	inPodTimeout = 3 * time.Second
	// probeProcesses is how many processes a pod must be able to start. A limit of 100, which hardening guides give, passes.
	probeProcesses = 50
)

// RunInPod is the probe pod's program. It runs the checks that need a pod, and writes each result to out as a line of JSON.
func RunInPod(ctx context.Context, out io.Writer) error {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if os.Getpid() != 1 || host == "" {
		return errors.New("this command runs only in a probe pod")
	}
	results := inParallel(
		func() checks.Result { return checks.PodDNS.From(resolveInPod(ctx, host)) },
		func() checks.Result {
			return checks.PodService.From(reachAPIService(ctx, inPodTimeout, net.JoinHostPort(host, port)))
		},
		func() checks.Result { return checks.PodFiles.From(useVolumes(probeDir)) },
	)
	// This is last, since at the limit this process cannot start a thread either.
	results = append(results, checks.PodProcesses.From(startProcesses()))
	for _, result := range results {
		if err := json.NewEncoder(out).Encode(result); err != nil {
			return err
		}
	}
	return nil
}

// resolveInPod looks up the API's Service by its short name, which takes both the server and the search path that the kubelet gave.
func resolveInPod(ctx context.Context, want string) error {
	err := resolve(ctx, inPodTimeout, "", apiServiceName, want)
	if err == nil {
		return nil
	}
	resolvConf, _ := os.ReadFile("/etc/resolv.conf") // it only adds to the message
	return fmt.Errorf("looking up %s: %w; the pod's resolv.conf has: %s", apiServiceName, err, resolvConf)
}

// useVolumes reads the file that the kubelet has projected, and writes to a volume on disk and to one in memory.
func useVolumes(dir string) error {
	name, err := os.ReadFile(filepath.Join(dir, "projected", "name"))
	if err == nil && len(name) == 0 {
		err = errors.New("the file of a projected volume is empty")
	}
	for _, volume := range []string{"disk", "memory"} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, volume, "probe"), make([]byte, 256<<10), 0o600))
	}
	return err
}

// startProcesses starts copies of the image's own program, and kills each at once. A process that nobody has waited for
// counts as one towards the pod's limit, however many threads it had.
func startProcesses() error {
	for started := range probeProcesses {
		process, err := os.StartProcess("/pause", []string{"pause"}, &os.ProcAttr{})
		if err != nil {
			return fmt.Errorf("it could start only %d processes: %w", started, err)
		}
		_ = process.Kill() // it ends with the pod anyway
	}
	return nil
}

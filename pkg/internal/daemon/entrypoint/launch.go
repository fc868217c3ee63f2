// Package entrypoint runs inside a container before its real program. It test-starts a control-plane command
// that is new to the node, and sets the private environment of a checkpoint.
package entrypoint

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/reuseport"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

const (
	// nodeNameEnv names the node in the API server's container.
	nodeNameEnv = "NODE_NAME"

	retryInterval  = 100 * time.Millisecond
	requestTimeout = 5 * time.Second
)

// launcher tests control-plane commands before they start.
type launcher struct {
	log         *slog.Logger
	out, errOut io.Writer

	proven            bool
	nodeName          string
	testedDir, pkiDir string

	// compareServers runs the checks of a new API server at a URL.
	compareServers func(ctx context.Context, url string, args cmdline.Flags) error

	// readyTimeout bounds an API server's start, wrongClusterTimeout how long it may serve the wrong data, and
	// reachTimeout the other components' wait for an API server.
	readyTimeout, wrongClusterTimeout, reachTimeout time.Duration
	// apiServerWait bounds how long a proven controller manager or scheduler waits for an API server at its first start.
	apiServerWait time.Duration
}

// Run replaces this process with a control-plane command, after a test start if the command is new to this node.
// It returns only on failure.
func Run(ctx context.Context, argv []string, out, errOut io.Writer, log *slog.Logger) error {
	l := launcher{
		log: log, out: out, errOut: errOut,
		proven: os.Getenv(names.ProvenEnv) == "true", nodeName: os.Getenv(nodeNameEnv),
		testedDir: nodestate.TestedCommandsDir, pkiDir: nodestate.PKIDir,
		readyTimeout: 90 * time.Second, wrongClusterTimeout: 5 * time.Second, reachTimeout: 30 * time.Second, apiServerWait: 15 * time.Second,
	}
	l.compareServers = l.compareWithServing
	c, err := findCommand(argv)
	if err != nil {
		return err
	}
	if err := l.ensureTested(ctx, c); err != nil {
		return err
	}
	if c.component == names.APIServer {
		if c.args.Value("audit-log-path") == nodestate.AuditLog {
			if err := rotateAuditLog(nodestate.AuditLog, time.Now()); err != nil {
				log.Warn("could not rotate the audit log", "error", err)
			}
		}
		address := net.JoinHostPort(c.args.Value("bind-address"), cmp.Or(c.args.Value("secure-port"), "6443"))
		if err := reuseport.BeginServerStart(ctx, l.testedDir, address); err != nil {
			log.Warn("clients may reach this API server before it is ready", "error", err)
		}
	}
	// A signal that this process has already received would not reach the program.
	if ctx.Err() != nil {
		return fmt.Errorf("stopped before %s started", c.component)
	}
	return fmt.Errorf("start %s: %w", c.path, syscall.Exec(c.path, argv, os.Environ()))
}

// command is a control-plane component's command line.
type command struct {
	component, path string
	args            cmdline.Flags
}

// findCommand resolves argv's program, which must be a control-plane component.
func findCommand(argv []string) (command, error) {
	if len(argv) == 0 || !slices.Contains(names.ControlPlane(), filepath.Base(argv[0])) {
		return command{}, fmt.Errorf("the command must begin with one of %s", strings.Join(names.ControlPlane(), ", "))
	}
	path, err := exec.LookPath(argv[0])
	if err != nil {
		return command{}, fmt.Errorf("%w: check the container's image", err)
	}
	return command{component: filepath.Base(argv[0]), path: path, args: argv[1:]}, nil
}

// ensureTested returns nil once c is known to work on this node. It tests c, unless c is marked as proven or has
// passed since the node booted, and records a pass in a marker file.
func (l launcher) ensureTested(ctx context.Context, c command) error {
	key, err := c.testKey()
	if err != nil {
		return err
	}
	marker := filepath.Join(l.testedDir, key)
	if _, err := os.Stat(marker); err == nil {
		return nil
	}
	if !l.proven {
		l.log.Info("test-starting a command that is new to this node", "component", c.component)
		test := l.testLeader
		if c.component == names.APIServer {
			test = l.testStartAPIServer
		}
		err := test(ctx, c)
		if ctx.Err() != nil {
			return fmt.Errorf("stopped during the test start of %s", c.component)
		} else if err != nil {
			return fmt.Errorf("%s %s: %w", c.component, names.TestStartFailure, err)
		}
		l.log.Info("the test start passed", "component", c.component)
	} else if c.component != names.APIServer {
		l.waitForAPIServer(ctx, c)
	}
	if err := fsutil.WriteFile(marker, nil, 0o600); err != nil {
		l.log.Warn("this command will be tested again at its next start", "error", err)
	}
	return nil
}

// Package entrypoint is what runs inside a container before its real program: the rehearsal of a
// control-plane command, and the private environment of a checkpoint.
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

type launcher struct {
	log         *slog.Logger
	out, errOut io.Writer

	proven               bool
	nodeName             string
	rehearsedDir, pkiDir string

	// readyLimit bounds an API server's start, wrongLimit how long it may show the wrong
	// data, and reachLimit the other components' wait for an API server.
	readyLimit, wrongLimit, reachLimit time.Duration
	// headStart is the most that a proven leader's first start waits for an API server.
	headStart time.Duration
}

// Run replaces this process with a control-plane command, after a rehearsal if the
// command is new to this node. It returns only on failure.
func Run(ctx context.Context, argv []string, out, errOut io.Writer, log *slog.Logger) error {
	l := launcher{
		log: log, out: out, errOut: errOut,
		proven: os.Getenv(names.ProvenEnv) == "true", nodeName: os.Getenv(nodeNameEnv),
		rehearsedDir: nodestate.RehearsedDir, pkiDir: nodestate.PKIDir,
		readyLimit: 90 * time.Second, wrongLimit: 5 * time.Second, reachLimit: 30 * time.Second, headStart: 15 * time.Second,
	}
	c, err := findCommand(argv)
	if err != nil {
		return err
	}
	if err := l.admit(ctx, c); err != nil {
		return err
	}
	if c.component == names.APIServer {
		address := net.JoinHostPort(c.args.Value("bind-address"), cmp.Or(c.args.Value("secure-port"), "6443"))
		if err := reuseport.TakeTurn(ctx, l.rehearsedDir, address); err != nil {
			log.Warn("clients may reach this API server before it is ready", "error", err)
		}
	}
	// The program would never hear of a signal that this process has already taken.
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

// admit returns nil once c is known to work on this node.
func (l launcher) admit(ctx context.Context, c command) error {
	key, err := c.key()
	if err != nil {
		return err
	}
	marker := filepath.Join(l.rehearsedDir, key)
	if _, err := os.Stat(marker); err == nil {
		return nil
	}
	if !l.proven {
		l.log.Info("rehearsing a command that is new to this node", "component", c.component)
		rehearse := l.rehearseLeader
		if c.component == names.APIServer {
			rehearse = l.rehearseAPIServer
		}
		err := rehearse(ctx, c)
		if ctx.Err() != nil {
			return fmt.Errorf("stopped during the rehearsal of %s", c.component)
		} else if err != nil {
			return fmt.Errorf("%s failed its rehearsal: %w", c.component, err)
		}
		l.log.Info("the rehearsal passed", "component", c.component)
	} else if c.component != names.APIServer {
		l.letAPIServerGoFirst(ctx, c)
	}
	if err := fsutil.WriteFile(marker, nil, 0o600); err != nil {
		l.log.Warn("this command will be rehearsed at its next start", "error", err)
	}
	return nil
}

package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// packageRecord holds the name of the package that bootlet has installed.
	packageRecord  = nodestate.InstallDir + "/installed-package"
	packageTimeout = 5 * time.Minute
)

// packageManager is how one family of distributions installs iptables.
type packageManager struct {
	// refresh may be empty. Its failure is no error, since one broken source does not hide the others.
	refresh, install []string
	// remove refuses if another package has come to depend on this one.
	remove   []string
	iptables string
}

// findPackageManager returns the host's package manager, and false if it has none that bootlet knows.
func findPackageManager() (packageManager, bool) {
	apt := []string{"apt-get", "-qq", "-y", "-oDPkg::Lock::Timeout=120", "-oAcquire::Retries=0", "-oAcquire::http::Timeout=15"}
	for _, m := range []packageManager{
		{
			refresh: slices.Concat(apt, []string{"update"}),
			install: slices.Concat(apt, []string{"--no-install-recommends", "--no-remove", "install"}),
			remove:  []string{"dpkg", "--purge"}, iptables: "iptables",
		},
		{
			install: []string{"dnf", "-q", "-y", "--setopt=install_weak_deps=False", "install"},
			remove:  []string{"rpm", "-e"}, iptables: "iptables-nft",
		},
	} {
		if _, err := FindProgram(m.install[0]); err == nil {
			return m, true
		}
	}
	return packageManager{}, false
}

// CanInstallPackages reports whether the host has apt or dnf.
func CanInstallPackages() bool {
	_, found := findPackageManager()
	return found
}

// InstallIPTables installs the distribution's package of iptables. proxy holds variables as NAME=value.
func InstallIPTables(ctx context.Context, node nodestate.Node, proxy []string) error {
	m, found := findPackageManager()
	if !found {
		return errors.New("this host has neither apt-get nor dnf")
	}
	// The record is first, so that a run which is killed still leaves it.
	if err := fsutil.WriteFile(node.Path(packageRecord), []byte(m.iptables), 0o644); err != nil {
		return err
	}
	if len(m.refresh) > 0 {
		_ = runPackageManager(ctx, m.refresh, proxy)
	}
	err := runPackageManager(ctx, append(m.install, m.iptables), proxy)
	if err != nil && ctx.Err() == nil {
		return errors.Join(err, fsutil.Remove(node.Path(packageRecord)))
	}
	return err
}

// InstalledPackage returns the name of the package that InstallIPTables has installed, or "".
func InstalledPackage(node nodestate.Node) string {
	name, _ := os.ReadFile(node.Path(packageRecord))
	return string(name)
}

// RemoveIPTables undoes InstallIPTables. It fails if another package needs iptables.
func RemoveIPTables(ctx context.Context) error {
	m, found := findPackageManager()
	if !found {
		return nil
	}
	return runPackageManager(ctx, append(m.remove, m.iptables), nil)
}

// runPackageManager runs a command to its end even if bootlet is interrupted or killed, since a package manager that is stopped
// halfway needs a repair by hand. So it has its own process group, and writes to a file and not to a pipe.
func runPackageManager(ctx context.Context, args, proxy []string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	output, err := fsutil.CreateTemp(os.TempDir())
	if err != nil {
		return err
	}
	defer func() { _, _ = os.Remove(output.Name()), output.Close() }()
	cmd := exec.CommandContext(context.WithoutCancel(ctx), args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = output, output, &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive", "NEEDRESTART_SUSPEND=1", "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	for _, variable := range proxy {
		name, value, _ := strings.Cut(variable, "=")
		cmd.Env = append(cmd.Env, strings.ToLower(name)+"="+value)
	}
	waiting, cancel := context.WithTimeout(ctx, packageTimeout)
	defer cancel()
	if _, err := wait.Call(waiting, func() (struct{}, error) { return struct{}{}, cmd.Run() }); err != nil {
		last, _ := fsutil.ReadLastLines(output.Name(), 400) // the error also works without them
		// The output may quote a proxy's URL.
		last = regexp.MustCompile(`://\S*@`).ReplaceAll(bytes.TrimSpace(last), []byte("://"))
		return fmt.Errorf("%s: %w\n%s", args[0], err, ui.SafeLines(string(last)))
	}
	return nil
}

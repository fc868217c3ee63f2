package adopt

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// managedFiles warns of the files whose comments name a configuration manager, once for each manager.
func managedFiles(files []string) []string {
	sign := regexp.MustCompile(`(?im)^\s*[#;].*\b(ansible|puppet|chef|salt)(?:stack|_managed)?\b`)
	var managers []string
	byManager := map[string][]string{}
	for _, file := range files {
		text, _ := fsutil.ReadText(file, maxUnitSize) // what cannot be read shows no sign
		if match := sign.FindSubmatch(text); match != nil {
			manager := strings.ToUpper(string(match[1][:1])) + strings.ToLower(string(match[1][1:]))
			if byManager[manager] = append(byManager[manager], file); !slices.Contains(managers, manager) {
				managers = append(managers, manager)
			}
		}
	}
	var warnings []string
	for _, manager := range managers {
		warnings = append(warnings, fmt.Sprintf("%s seems to manage %s: what it changes there does not reach the kubelet by a restart\n"+
			"have it run 'bootlet adopt --refresh' after a change, and leave %s in place", manager, strings.Join(byManager[manager], ", "), host.DropInPath))
	}
	return warnings
}

// looseKubeletPackage warns of a package that an ordinary system update would replace.
func looseKubeletPackage(node nodestate.Node, rpmInstalled bool) []string {
	const problem = "the kubelet package is not held: an update restarts the kubelet, and puts a version on disk that is not in use\n"
	read := func(pattern string) (text []byte) {
		paths, _ := filepath.Glob(node.Path(pattern)) // the patterns are valid
		for _, path := range paths {
			content, _ := os.ReadFile(path) // what cannot be read holds nothing
			text = append(append(text, content...), '\n')
		}
		return text
	}
	if regexp.MustCompile(`(?m)^Package: kubelet\n(?:.+\n)*?Status: install ok installed$`).Match(read("/var/lib/dpkg/status")) {
		return []string{problem + "run 'apt-mark hold kubelet'"}
	}
	if !rpmInstalled {
		return nil
	}
	excluded := regexp.MustCompile(`(?m)^\s*exclude(pkgs)?\s*=.*\bkube(let|\*)`).Match(slices.Concat(read("/etc/yum.repos.d/*.repo"), read("/etc/dnf/dnf.conf"), read("/etc/yum.conf")))
	locked := regexp.MustCompile(`(?m)^[^#\n]*\bkubelet\b`).Match(slices.Concat(read("/etc/dnf/plugins/versionlock.list"), read("/etc/dnf/versionlock.toml"), read("/etc/yum/pluginconf.d/versionlock.list"), read("/etc/zypp/locks")))
	if excluded || locked {
		return nil
	}
	return []string{problem + "add exclude=kubelet to its repository's file, or lock its version"}
}

func hasKubeletRPM(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	rpm, err := host.FindProgram("rpm")
	return err == nil && exec.CommandContext(ctx, rpm, "--query", "--quiet", "kubelet").Run() == nil
}

package adopt

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

const maxUnitSize = 1 << 20

// unit is kubelet.service as the host's own files define it.
// It is parsed from those files because systemd shows only the effective command, which on an adopted node is bootlet's.
type unit struct {
	// program is as ExecStart names it, and arguments is the rest of that line, with its variables.
	program, arguments string
	flags              cmdline.Flags
	env                map[string]string
	// commandFile is the file that has the effective ExecStart.
	commandFile string
}

// unitFiles lists the unit and its drop-ins in systemd's order. It includes those added since the last reload, and leaves out bootlet's.
func unitFiles(node nodestate.Node, service systemd.Service) []string {
	byName := map[string]string{}
	for _, path := range service.DropIns {
		byName[filepath.Base(path)] = path
	}
	for _, dir := range []string{"/lib", "/usr/lib", "/usr/local/lib", "/run", "/etc"} {
		paths, _ := filepath.Glob(node.Path(dir, "systemd/system", nodestate.KubeletUnit+".d/*.conf")) // the pattern is valid
		for _, path := range paths {
			byName[filepath.Base(path)] = path
		}
	}
	files := []string{service.File}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		// A link to /dev/null masks a drop-in.
		info, err := os.Stat(byName[name])
		if err == nil && info.Mode().IsRegular() && name != filepath.Base(host.DropInPath) && name != filepath.Base(overrideDropIn) {
			files = append(files, byName[name])
		}
	}
	return files
}

// readUnit parses kubelet.service's command and environment from the host's files.
func readUnit(node nodestate.Node, service systemd.Service) (unit, error) {
	if service.File == "" || service.FileState == "masked" {
		return unit{}, hint.Errorf("this host has no %s, or it is masked", nodestate.KubeletUnit).
			Fix("install the kubelet's package, or run 'systemctl unmask kubelet'")
	}
	hostname, _ := os.Hostname() // like systemd, continue without one
	u := unit{env: map[string]string{}}
	settings := map[string][]string{}
	for _, file := range unitFiles(node, service) {
		text, err := fsutil.ReadText(file, maxUnitSize)
		if err != nil {
			return u, err
		}
		for _, setting := range serviceSettings(string(text)) {
			key, value := setting[0], setting[1]
			settings[key] = append(settings[key], value)
			if value == "" {
				settings[key] = nil
			}
			if key == "ExecStart" {
				u.commandFile = file
			}
		}
	}
	if len(settings["ExecStart"]) != 1 {
		return u, hint.Errorf("the host's own files give %s %d commands, not one", nodestate.KubeletUnit, len(settings["ExecStart"])).
			Fix("see 'systemctl cat kubelet', and reinstall the kubelet's package if it was removed")
	}
	setVariables(u.env, service.Inherited)
	setVariables(u.env, splitWords(expandSpecifiers(strings.Join(settings["Environment"], " "), hostname)))
	for _, setting := range settings["EnvironmentFile"] {
		if err := u.readEnvironmentFiles(expandSpecifiers(setting, hostname)); err != nil {
			return u, err
		}
	}
	u.program, u.arguments = cutWord(strings.TrimLeft(settings["ExecStart"][0], "-+!"))
	u.flags = expandCommand(expandSpecifiers(u.arguments, hostname), u.env)
	return u, nil
}

// readEnvironmentFiles adds the variables of one EnvironmentFile setting, which may be a pattern, to u.env.
func (u *unit) readEnvironmentFiles(setting string) error {
	pattern, optional := strings.CutPrefix(setting, "-")
	paths, _ := filepath.Glob(pattern) // a bad pattern matches nothing
	if len(paths) == 0 && !optional {
		return fmt.Errorf("%s needs %s: %w", nodestate.KubeletUnit, pattern, fs.ErrNotExist)
	}
	for _, path := range paths {
		text, err := fsutil.ReadText(path, maxUnitSize)
		if err != nil {
			return err
		}
		parseEnvironmentFile(string(text), u.env)
	}
	return nil
}

// serviceSettings lists the keys and values of a unit file's [Service] sections.
func serviceSettings(text string) [][2]string {
	var settings [][2]string
	var section, joined string
	for line := range strings.Lines(text + "\n\n") {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") {
			continue
		}
		if start, continued := strings.CutSuffix(line, `\`); continued {
			joined += start + " "
			continue
		}
		line, joined = joined+line, ""
		if strings.HasPrefix(line, "[") {
			section = line
		} else if key, value, ok := strings.Cut(line, "="); ok && section == "[Service]" {
			settings = append(settings, [2]string{strings.TrimSpace(key), strings.TrimSpace(value)})
		}
	}
	return settings
}

// setVariables adds NAME=value entries to env.
func setVariables(env map[string]string, assignments []string) {
	for _, assignment := range assignments {
		if name, value, ok := strings.Cut(assignment, "="); ok {
			env[name] = value
		}
	}
}

// binaryPath returns the path of the unit's program, looking it up if ExecStart gives only a name.
func (u unit) binaryPath() string {
	if found, err := host.FindProgram(u.program); err == nil && !filepath.IsAbs(u.program) {
		return found
	}
	return u.program
}

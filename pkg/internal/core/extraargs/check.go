package extraargs

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

// Etcd is etcd's Component.Program. Its flags follow other rules than those of Kubernetes' programs.
const Etcd = "etcd"

// Component is a control-plane program, with bootlet's own flags and volumes and those that the user adds.
type Component struct {
	// Field is the key of the user's settings in the Cluster file, such as "apiServer".
	Program, Field string
	OwnFlags       []string
	OwnVolumes     []config.Volume
	config.Component
}

// checker validates the user's flags of one Component. A value may be a secret, so errors repeat only names from public lists.
type checker struct {
	Component
	cluster config.Cluster
	known   versions.Flags
	// last holds the last value of each of the user's flags, which is the one that the program uses.
	last   map[string]string
	mounts map[string]config.Volume
	// disabled holds the admission plugins that the user turns off.
	disabled sets.Set[string]
	// emptied says, for each of bootlet's list flags, whether the merged list has no item left.
	emptied map[string]bool
	octal   *regexp.Regexp
}

// Problems lists the user's flags and volumes that cannot work, or that contradict another setting. It reads no file.
func (c Component) Problems(cluster config.Cluster, known versions.Flags) []strictyaml.Problem {
	k := checker{
		Component: c, cluster: cluster, known: known, mounts: c.mountsByTarget(), octal: regexp.MustCompile(`^[+-]?0\d`),
		last:     maps.Collect(cmdline.Flags(c.ExtraArgs).All()),
		disabled: sets.New(itemsOf(c.ExtraArgs, "disable-admission-plugins")...),
		emptied:  map[string]bool{},
	}
	for _, flag := range c.OwnFlags {
		name := cmdline.FlagName(flag)
		k.emptied[name] = len(mergeItems(name, c.OwnFlags, c.ExtraArgs)) == 0
	}
	var problems []strictyaml.Problem
	for i, flag := range c.ExtraArgs {
		if err := k.checkFlag(flag); err != nil {
			problems = append(problems, strictyaml.Problem{Path: c.fieldPath(i), Message: err.Error()})
		}
	}
	return append(problems, c.volumeProblems()...)
}

// fieldPath returns the path in the Cluster file of the user's flag at that index.
func (c Component) fieldPath(flag int) string { return fmt.Sprintf("%s.extraArgs[%d]", c.Field, flag) }

// checkFlag returns the first problem with one of the user's flags, or nil.
func (k checker) checkFlag(flag string) error {
	name := cmdline.FlagName(flag)
	written, value, hasValue := strings.Cut(strings.TrimPrefix(flag, "--"), "=")
	// Only Kubernetes reads "_" as "-".
	if k.Program == Etcd {
		name = written
	}
	if name == "help" || name == "version" || name == "write-config-to" {
		return fmt.Errorf("--%s makes %s exit; remove it", name, k.Program)
	}
	valueType, err := k.known.TypeOf(k.Program, name)
	switch {
	case err != nil:
		return err
	case valueType == "bool" && !hasValue:
		value = "true"
	case !hasValue:
		return fmt.Errorf("--%s needs a value; write --%[1]s=VALUE", name)
	case valueType != "list" && valueType != "other" && value != cmp.Or(k.last[name], value):
		return fmt.Errorf("--%s is given again with another value, which overrides this one; keep one of them", name)
	}
	err = cmp.Or(k.checkType(valueType, value), k.checkReserved(name, value), k.checkList(name, value), k.checkNames(name, value),
		k.checkConflicts(name, value), k.checkPathsMounted(name, value))
	if err != nil {
		return fmt.Errorf("--%s: %w", name, err)
	}
	return nil
}

// checkType refuses a value that the program could not parse as that type, or would read as octal.
func (k checker) checkType(valueType, value string) error {
	var err error
	var wanted string
	switch valueType {
	case "bool":
		wanted = "true or false"
		_, err = strconv.ParseBool(value)
	case "int":
		wanted = "a whole number"
		_, err = strconv.ParseInt(value, 0, 64)
	case "uint":
		wanted = "a whole number that is not negative"
		_, err = strconv.ParseUint(value, 0, 64)
	case "float":
		wanted = "a number"
		_, err = strconv.ParseFloat(value, 64)
	case "duration":
		wanted = "a duration with the units h, m or s, as in 1m30s"
		_, err = time.ParseDuration(value)
	case "ip":
		wanted = "an IP address"
		_, err = netip.ParseAddr(value)
	}
	switch {
	case strings.HasSuffix(valueType, "int") && k.octal.MatchString(value):
		return errors.New("a number with a leading zero is read as octal; leave the zero out")
	case err != nil:
		return errors.New("give " + wanted)
	}
	return nil
}

// checkList refuses a value for one of bootlet's list flags that has no effect, or that empties a list which the program needs.
func (k checker) checkList(name, value string) error {
	l, isList := listFlagOf(name)
	defaults, given := itemsOf(k.OwnFlags, name), splitItems(name, value)
	if !isList || len(defaults) == 0 {
		return nil
	}
	if l.urls {
		return checkURLs(defaults, given)
	}
	removable := "-" + strings.Join(defaults, " or -")
	switch {
	case len(given) == 0:
		return fmt.Errorf("a list adds to bootlet's, so an empty one does nothing; to take an item out, give %s", removable)
	case slices.ContainsFunc(given, func(item string) bool { return isRemoval(name, item) && !slices.Contains(defaults, item[1:]) }):
		return fmt.Errorf("a leading \"-\" takes out an item of bootlet's list; give only %s", removable)
	case k.emptied[name] && !l.mayBeEmpty:
		return errors.New("this leaves the list empty; add an item of your own")
	}
	return nil
}

// checkURLs refuses etcd URLs that are malformed, or that take over one of bootlet's addresses with another scheme.
func checkURLs(defaults, given []string) error {
	if len(given) == 0 {
		return errors.New("a list adds to bootlet's, so an empty one does nothing; remove it")
	}
	for _, item := range given {
		scheme, _, _ := strings.Cut(item, "://")
		if !slices.Contains([]string{"http", "https", "unix", "unixs"}, scheme) {
			return errors.New("bootlet needs its own URLs, and yours add to them; write each like https://192.0.2.10:2379")
		}
		for _, own := range defaults {
			if ownScheme, _, _ := strings.Cut(own, "://"); coversAddress(item, own) && scheme != ownScheme {
				return fmt.Errorf("bootlet needs %s on that port; use the same scheme, or another port", ownScheme)
			}
		}
	}
	return nil
}

// checkNames refuses unknown feature gates, admission plugins and authorization modes, and a plugin that is both on and off.
func (k checker) checkNames(name, value string) error {
	modes := []string{"Node", "RBAC", "Webhook", "ABAC", "AlwaysAllow", "AlwaysDeny"}
	for _, item := range splitItems(name, value) {
		var err error
		switch {
		case name == "feature-gates" && k.Program != Etcd:
			err = k.checkGate(item)
		case name == "enable-admission-plugins" && k.disabled.Has(item):
			err = fmt.Errorf("%s is in --disable-admission-plugins too; keep one of them", item)
		case name == "enable-admission-plugins" && !isRemoval(name, item), name == "disable-admission-plugins":
			err = k.known.CheckAdmissionPlugin(item)
		case name == "authorization-mode" && !slices.Contains(modes, strings.TrimPrefix(item, "-")):
			err = fmt.Errorf("%q is not a mode; use %s", item, strings.Join(modes, ", "))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkGate validates one "Name=bool" item of --feature-gates.
func (k checker) checkGate(pair string) error {
	gate, value, _ := strings.Cut(pair, "=")
	gate = strings.TrimPrefix(strings.TrimSpace(gate), "kube:")
	if err := k.known.CheckGate(gate); err != nil {
		return err
	}
	if _, err := strconv.ParseBool(strings.TrimSpace(value)); err != nil {
		return fmt.Errorf("write %s=true or %[1]s=false", gate)
	}
	return nil
}

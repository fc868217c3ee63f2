// Package extraargs joins a user's flags for a control-plane program with bootlet's own, and checks them.
package extraargs

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
)

// list describes a flag that bootlet sets, and whose items a user's add to.
type list struct {
	// usersFirst is for a list whose first item is preferred.
	usersFirst bool
	// repeated is for a flag that takes one item each time, and no commas.
	repeated bool
	// mayBeEmpty is for a list without which the program still works, and still checks who calls it.
	mayBeEmpty bool
	// urls is for etcd's addresses, all of which bootlet needs.
	urls bool
}

func listOf(name string) (l list, found bool) {
	switch name {
	case "authorization-mode", "controllers",
		"requestheader-username-headers", "requestheader-group-headers", "requestheader-extra-headers-prefix":
		return list{}, true
	case "enable-admission-plugins", "requestheader-allowed-names":
		return list{mayBeEmpty: true}, true
	case "kubelet-preferred-address-types":
		return list{usersFirst: true}, true
	case "service-account-issuer":
		return list{usersFirst: true, repeated: true}, true
	case "service-account-key-file":
		return list{repeated: true}, true
	case "listen-client-urls", "listen-peer-urls", "listen-metrics-urls", "advertise-client-urls":
		return list{urls: true}, true
	}
	return list{}, false
}

// Merge returns a program's flags. A user's list adds to bootlet's, less the items that it names with a leading "-".
// Any other flag of the user's replaces bootlet's.
func Merge(own, extra []string) []string {
	merged := WithoutGiven(own, extra)
	if slices.Contains(itemsOf(extra, "disable-admission-plugins"), nodeRestriction) {
		// An API server refuses a plugin that is in both lists.
		isList := func(flag string) bool { return config.FlagName(flag) == "enable-admission-plugins" }
		own, merged = slices.DeleteFunc(slices.Clone(own), isList), slices.DeleteFunc(merged, isList)
		kept := mergeItems("enable-admission-plugins", nil, extra)
		extra = slices.DeleteFunc(slices.Clone(extra), isList)
		if len(kept) > 0 {
			extra = append(extra, "--enable-admission-plugins="+strings.Join(kept, ","))
		}
	} else if slices.Contains(itemsOf(extra, "enable-admission-plugins"), "-"+nodeRestriction) {
		// This tells 'bootlet status' that the plugin is meant to be off.
		merged = append(merged, "--disable-admission-plugins="+nodeRestriction)
	}
	done := map[string]bool{}
	for _, flag := range extra {
		name := config.FlagName(flag)
		l, isList := listOf(name)
		switch {
		case done[name]:
		case !isList || len(itemsOf(own, name)) == 0:
			merged = append(merged, flag)
		case l.repeated:
			done[name] = true
			for _, item := range mergeItems(name, own, extra) {
				merged = append(merged, "--"+name+"="+item)
			}
		default:
			done[name] = true
			merged = append(merged, "--"+name+"="+strings.Join(mergeItems(name, own, extra), ","))
		}
	}
	return merged
}

const nodeRestriction = "NodeRestriction"

// WithoutGiven drops each of bootlet's flags that the user gives too.
func WithoutGiven(own, extra []string) []string {
	given := map[string]bool{}
	for _, flag := range extra {
		given[config.FlagName(flag)] = true
	}
	// An API server refuses to start with both.
	if given["authorization-config"] {
		given["authorization-mode"] = true
	}
	return slices.DeleteFunc(slices.Clone(own), func(flag string) bool { return given[config.FlagName(flag)] })
}

// mergeItems keeps the order of the user's items, among which may be some of bootlet's.
func mergeItems(name string, own, extra []string) []string {
	l, _ := listOf(name)
	given := itemsOf(extra, name)
	defaults := slices.DeleteFunc(itemsOf(own, name), func(item string) bool {
		return slices.ContainsFunc(given, func(other string) bool {
			return controllerName(strings.TrimPrefix(other, "-")) == item || l.urls && covers(other, item)
		})
	})
	given = slices.DeleteFunc(given, func(item string) bool { return isRemoval(name, item) })
	if l.usersFirst {
		return append(given, defaults...)
	}
	return append(defaults, given...)
}

// isRemoval holds for an item that only takes one of bootlet's out. The controller manager reads "-name" itself.
func isRemoval(flag, item string) bool {
	return strings.HasPrefix(item, "-") && (flag != "controllers" || item == "-*")
}

// controllerName gives the present name for the older one of a controller that bootlet names or needs. It returns any other text as it is.
func controllerName(name string) string {
	switch name {
	case "bootstrapsigner":
		return "bootstrap-signer-controller"
	case "tokencleaner":
		return "token-cleaner-controller"
	case "csrsigning":
		return "certificatesigningrequest-signing-controller"
	case "nodeipam":
		return "node-ipam-controller"
	case "daemonset", "serviceaccount", "serviceaccount-token":
		return name + "-controller"
	}
	return name
}

// covers reports whether a listener at the given URL takes the address of bootlet's. etcd could not bind both.
func covers(given, own string) bool {
	a, errA := url.Parse(given)
	b, errB := url.Parse(own)
	if errA != nil || errB != nil || a.Port() != b.Port() {
		return false
	}
	address, _ := netip.ParseAddr(strings.Replace(a.Hostname(), "localhost", "127.0.0.1", 1)) // a name is no address of bootlet's
	return address.IsUnspecified() || address.String() == b.Hostname()
}

// itemsOf gathers the items of each occurrence of a flag that takes a list.
func itemsOf(flags cmdline.Flags, name string) []string {
	var items []string
	for flag, value := range flags.All() {
		if flag == name {
			items = append(items, splitItems(name, value)...)
		}
	}
	return items
}

func splitItems(name, value string) []string {
	l, _ := listOf(name)
	return strings.FieldsFunc(value, func(r rune) bool { return r == ',' && !l.repeated })
}

func valueOf(flag string) string {
	_, value, _ := strings.Cut(flag, "=")
	return value
}

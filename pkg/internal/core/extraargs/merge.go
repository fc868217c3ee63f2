// Package extraargs merges a user's flags for a control-plane program with bootlet's own, and validates them.
package extraargs

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
)

// listFlag describes a list flag that bootlet sets. The user's items are added to bootlet's, and do not replace them.
type listFlag struct {
	// usersFirst is for a list whose first item is preferred.
	usersFirst bool
	// repeated is for a flag that takes one item each time, and no commas.
	repeated bool
	// mayBeEmpty is for a list without which the program still works, and still authenticates its clients.
	mayBeEmpty bool
	// urls is for etcd's addresses, all of which bootlet needs.
	urls bool
}

// listFlagOf returns how a flag's items are merged, and false if it is not one of bootlet's list flags.
func listFlagOf(name string) (l listFlag, found bool) {
	switch name {
	case "authorization-mode", "controllers",
		"requestheader-username-headers", "requestheader-group-headers", "requestheader-extra-headers-prefix":
		return listFlag{}, true
	case "enable-admission-plugins", "requestheader-allowed-names":
		return listFlag{mayBeEmpty: true}, true
	case "kubelet-preferred-address-types":
		return listFlag{usersFirst: true}, true
	case "service-account-issuer":
		return listFlag{usersFirst: true, repeated: true}, true
	case "service-account-key-file":
		return listFlag{repeated: true}, true
	case "listen-client-urls", "listen-peer-urls", "listen-metrics-urls", "advertise-client-urls":
		return listFlag{urls: true}, true
	}
	return listFlag{}, false
}

// Merge combines bootlet's own flags for a program with the user's extra ones. The user's items of a list flag are added to
// bootlet's, and an item with a leading "-" removes one. Any other flag of the user's replaces bootlet's.
func Merge(own, extra []string) []string {
	merged := WithoutOverridden(own, extra)
	if slices.Contains(itemsOf(extra, "disable-admission-plugins"), nodeRestriction) {
		// An API server refuses a plugin that is in both lists.
		isList := func(flag string) bool { return cmdline.FlagName(flag) == "enable-admission-plugins" }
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
		name := cmdline.FlagName(flag)
		l, isList := listFlagOf(name)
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

// WithoutOverridden returns bootlet's own flags without those that the user's extra flags replace.
func WithoutOverridden(own, extra []string) []string {
	given := map[string]bool{}
	for _, flag := range extra {
		given[cmdline.FlagName(flag)] = true
	}
	// An API server refuses to start with both.
	if given["authorization-config"] {
		given["authorization-mode"] = true
	}
	return slices.DeleteFunc(slices.Clone(own), func(flag string) bool { return given[cmdline.FlagName(flag)] })
}

// mergeItems returns the merged items of one list flag. An item that both sides give takes its position among the user's.
func mergeItems(name string, own, extra []string) []string {
	l, _ := listFlagOf(name)
	given := itemsOf(extra, name)
	defaults := slices.DeleteFunc(itemsOf(own, name), func(item string) bool {
		return slices.ContainsFunc(given, func(other string) bool {
			named := strings.TrimPrefix(other, "-")
			return named == item || name == "controllers" && controllerName(named) == item || l.urls && coversAddress(other, item)
		})
	})
	given = slices.DeleteFunc(given, func(item string) bool { return isRemoval(name, item) })
	if l.usersFirst {
		return append(given, defaults...)
	}
	return append(defaults, given...)
}

// isRemoval reports whether an item only removes one of bootlet's. In --controllers, "-name" is passed on: the program reads it.
func isRemoval(flag, item string) bool {
	return strings.HasPrefix(item, "-") && (flag != "controllers" || item == "-*")
}

// coversAddress reports whether a listener at the given URL would also take the address of bootlet's own URL. etcd cannot bind both.
func coversAddress(given, own string) bool {
	a, errA := url.Parse(given)
	b, errB := url.Parse(own)
	if errA != nil || errB != nil || a.Port() != b.Port() {
		return false
	}
	address, _ := netip.ParseAddr(strings.Replace(a.Hostname(), "localhost", "127.0.0.1", 1)) // a name is no address of bootlet's
	return address.IsUnspecified() || address.String() == b.Hostname()
}

// itemsOf returns the items of all occurrences of a list flag.
func itemsOf(flags cmdline.Flags, name string) []string {
	var items []string
	for flag, value := range flags.All() {
		if flag == name {
			items = append(items, splitItems(name, value)...)
		}
	}
	return items
}

// splitItems splits a list flag's value at its commas, unless the flag takes one item at a time.
func splitItems(name, value string) []string {
	l, _ := listFlagOf(name)
	return strings.FieldsFunc(value, func(r rune) bool { return r == ',' && !l.repeated })
}

func valueOf(flag string) string {
	_, value, _ := strings.Cut(flag, "=")
	return value
}

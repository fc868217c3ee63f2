package firewall

import (
	"regexp"
	"slices"
	"strings"
)

// placeJump puts the jump to c as late in its parent as it can work: just before the first rule that refuses everything else.
// So kube-proxy's rules, and an administrator's rules for particular hosts or ports, decide first.
// It reports whether the parent refuses what it does not accept.
func placeJump(tool tables, c chain) (refuses bool, err error) {
	listing, err := tool.List(c.table, c.parent)
	if err != nil {
		return false, err
	}
	jump := "-A " + c.parent + " -j " + c.name
	policy, rules := listing[0], listing[1:]
	present := slices.Index(rules, jump)
	others := slices.DeleteFunc(slices.Clone(rules), func(rule string) bool { return rule == jump })
	place := slices.IndexFunc(others, func(rule string) bool { return refusesAll(tool, c.table, rule) })
	refuses = place >= 0 || strings.HasSuffix(policy, " DROP")
	if place < 0 {
		place = len(others)
	}
	// Rules that log what is about to be refused come after the jump too, or they would log the cluster's connections.
	for i := place - 1; i >= 0 && refuses; i-- {
		targets := finalTargets(tool, c.table, others[i])
		if slices.ContainsFunc(targets, func(target string) bool { return target != "LOG" }) {
			break
		} else if len(targets) > 0 {
			place = i
		}
	}
	// Other programs keep moving their own rules to the end of FORWARD and POSTROUTING, so there an earlier place will do.
	if present == place || present >= 0 && present < place && c.parent != "INPUT" {
		return refuses, nil
	}
	// A deletion by position could hit a rule that another program has just inserted.
	if err := tool.DeleteIfExists(c.table, c.parent, "-j", c.name); err != nil {
		return refuses, err
	}
	return refuses, tool.Insert(c.table, c.parent, place+1, "-j", c.name)
}

// refusesAll reports whether a rule, as iptables -S prints it, rejects or drops new connections whatever their address, port
// and interface. It follows a jump to another chain.
func refusesAll(tool tables, table, rule string) bool {
	target, general := parseRule(rule)
	switch {
	case !general || target == "" || target == "ACCEPT" || target == "RETURN" || strings.HasPrefix(target, "KUBE-"):
		return false
	case target == "REJECT" || target == "DROP":
		return true
	}
	rules, _ := tool.List(table, target) // other targets are no chains
	for _, inner := range rules {
		if innerTarget, _ := parseRule(inner); innerTarget == "RETURN" {
			return false
		} else if refusesAll(tool, table, inner) {
			return true
		}
	}
	return false
}

// finalTargets returns a rule's target. For a jump to another chain, it returns the targets of that chain's rules instead.
func finalTargets(tool tables, table, rule string) (targets []string) {
	switch target, _ := parseRule(rule); target {
	case "":
		return nil
	case "ACCEPT", "DROP", "REJECT", "RETURN", "LOG":
		return []string{target}
	default:
		rules, err := tool.List(table, target)
		if err != nil {
			return []string{target}
		}
		for _, inner := range rules {
			targets = append(targets, finalTargets(tool, table, inner)...)
		}
		return targets
	}
}

// parseRule returns a rule's target, and whether the rule applies to all new connections of a protocol.
func parseRule(rule string) (target string, general bool) {
	words := strings.Fields(regexp.MustCompile(`"(\\.|[^"\\])*"`).ReplaceAllString(rule, "text"))
	general = true
	for i := 0; i+1 < len(words); i += 2 {
		switch option, value := words[i], words[i+1]; option {
		case "-j", "-g":
			return value, general
		case "--state", "--ctstate":
			general = general && strings.Contains(value, "NEW")
		case "-p":
			general = general && (value == "tcp" || value == "udp")
		case "-A", "-m", "--comment", "--limit", "--limit-burst":
		default:
			// Options take any number of values, so the next word may be an option again.
			general = false
			i--
		}
	}
	return "", false
}

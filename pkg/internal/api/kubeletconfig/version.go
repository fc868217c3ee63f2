package kubeletconfig

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

// VersionProblems lists the fields and feature gates of a config that a kubelet version lacks. That kubelet would ignore
// such a field, and exit for such a gate. It adds the values that no kubelet can use.
// A version that is not supported has no problems, since nothing is known of it.
func VersionProblems(version string, config json.RawMessage) (problems []strictyaml.Problem) {
	release, err := versions.ForVersion(version)
	var fields map[string]any
	if err != nil || json.Unmarshal(config, &fields) != nil {
		return nil
	}
	// bootlet reads this field itself, and merges no defaults, as a kubelet that lacks it does.
	if fields["mergeDefaultEvictionSettings"] == false {
		delete(fields, "mergeDefaultEvictionSettings")
	}
	options := KnownOptions()
	for _, field := range slices.Sorted(maps.Keys(options)) {
		value, _, _ := unstructured.NestedFieldNoCopy(fields, strings.Split(field, ".")...) // a wrong type is CheckConfig's to report
		parentRefused := len(problems) > 0 && strings.HasPrefix(field, problems[len(problems)-1].Path+".")
		if lack := options[field].lack(release.Minor); value != nil && lack != "" && !parentRefused {
			message := fmt.Sprintf("kubelet %s has no such field, which %s; remove it", release.Kubernetes, lack)
			problems = append(problems, strictyaml.Problem{Path: field, Message: message})
		}
	}
	if gates, _ := fields["featureGates"].(map[string]any); len(gates) > 0 {
		known, _ := versions.FlagsOf(version) // the version is supported
		for _, gate := range slices.Sorted(maps.Keys(gates)) {
			if err := known.CheckGate(gate); err != nil {
				problems = append(problems, strictyaml.Problem{Path: "featureGates." + gate, Message: err.Error()})
			}
		}
	}
	return append(problems, valueProblems(config)...)
}

// valueProblems lists the values of a config that have the right type, and that no kubelet can use.
func valueProblems(config json.RawMessage) (problems []strictyaml.Problem) {
	var given struct {
		ClusterDNS                 []string
		EvictionHard, EvictionSoft map[string]string
	}
	_ = json.Unmarshal(config, &given) // a wrong type is CheckConfig's to report
	for _, server := range given.ClusterDNS {
		if _, err := netip.ParseAddr(server); err != nil {
			problems = append(problems, strictyaml.Problem{Path: "clusterDNS", Message: fmt.Sprintf("%.64q is no IP address; write one", server)})
			break
		}
	}
	signals := []string{
		"allocatableMemory.available", "containerfs.available", "containerfs.inodesFree", "imagefs.available", "imagefs.inodesFree",
		"memory.available", "nodefs.available", "nodefs.inodesFree", "pid.available",
	}
	for i, thresholds := range []map[string]string{given.EvictionHard, given.EvictionSoft} {
		for _, signal := range slices.Sorted(maps.Keys(thresholds)) {
			if !slices.Contains(signals, signal) {
				path := []string{"evictionHard.", "evictionSoft."}[i] + signal
				problems = append(problems, strictyaml.Problem{Path: path, Message: "no such signal; use one of " + strings.Join(signals[1:], ", ")})
			}
		}
	}
	return problems
}

// FlagProblems yields, by its index, each --name=value that a kubelet version lacks or would misread.
func FlagProblems(version string, args []string) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		release, err := versions.ForVersion(version)
		if err != nil || len(args) == 0 {
			return
		}
		known, _ := versions.FlagsOf(version) // the version is supported
		options := KnownOptions()
		for i, arg := range args {
			for _, flag := range (Flags{arg}).parse() {
				if err := options.checkFlag(release, known, flag.name, flag.value); err != nil && !yield(i, err) {
					return
				}
			}
		}
	}
}

func (o Options) checkFlag(release versions.Release, known versions.Flags, name, value string) error {
	option, found := o["--"+name]
	decimal, notDecimal := strconv.ParseInt(value, 10, 64)
	read, _ := strconv.ParseInt(value, 0, 64)
	switch {
	case !found:
		return fmt.Errorf("kubelet %s has no --%.80s; check its spelling", release.Kubernetes, name)
	case option.lack(release.Minor) != "":
		return fmt.Errorf("kubelet %s has no --%s, which %s; remove it", release.Kubernetes, name, option.lack(release.Minor))
	case notDecimal == nil && read != decimal && name != "provider-id":
		return fmt.Errorf("--%s: a number with a leading zero is read as octal; leave the zero out", name)
	case name == "feature-gates":
		for _, gate := range slices.Sorted(maps.Keys(Flags{"--" + name + "=" + value}.Pairs(name, "="))) {
			if err := known.CheckGate(gate); err != nil {
				return fmt.Errorf("--%s: %w", name, err)
			}
		}
	}
	return nil
}

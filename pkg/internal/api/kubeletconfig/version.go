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
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

// VersionProblems lists the fields and feature gates of a config that a kubelet version lacks. That kubelet would ignore
// such a field, and exit for such a gate. It adds the values that no kubelet can use.
// A version that is not supported has no problems, since nothing is known of it.
func VersionProblems(version string, config json.RawMessage) (problems []strictyaml.Problem) {
	var fields map[string]any
	if json.Unmarshal(config, &fields) != nil {
		return nil
	}
	known, err := versions.FlagsOf(version)
	if err != nil {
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
		if lack := options[field].whyMissing(known.Release.Minor); value != nil && lack != "" && !parentRefused {
			message := fmt.Sprintf("kubelet %s has no such field, which %s; remove it", known.Release.Kubernetes, lack)
			problems = append(problems, strictyaml.Problem{Path: field, Message: message})
		}
	}
	gates, _ := fields["featureGates"].(map[string]any)
	for _, gate := range slices.Sorted(maps.Keys(gates)) {
		if err := known.CheckGate(gate); err != nil {
			problems = append(problems, strictyaml.Problem{Path: "featureGates." + gate, Message: err.Error()})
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

// FlagProblems yields the index and the problem of each --name=value that a kubelet version lacks or would misread.
func FlagProblems(version string, args []string) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		if len(args) == 0 {
			return
		}
		known, err := versions.FlagsOf(version)
		if err != nil {
			return
		}
		options := KnownOptions()
		for i, arg := range args {
			for name, value := range (cmdline.Flags{arg}).All() {
				if err := options.checkFlag(known, name, value); err != nil && !yield(i, err) {
					return
				}
			}
		}
	}
}

// checkFlag refuses an unknown flag or feature gate, and a number that the kubelet would read as octal.
func (o Options) checkFlag(known versions.Flags, name, value string) error {
	option, found := o["--"+name]
	decimal, notDecimal := strconv.ParseInt(value, 10, 64)
	read, _ := strconv.ParseInt(value, 0, 64)
	switch release := known.Release; {
	case !found:
		return fmt.Errorf("kubelet %s has no --%.80s; check its spelling", release.Kubernetes, name)
	case option.whyMissing(release.Minor) != "":
		return fmt.Errorf("kubelet %s has no --%s, which %s; remove it", release.Kubernetes, name, option.whyMissing(release.Minor))
	case notDecimal == nil && read != decimal && name != "provider-id":
		return fmt.Errorf("--%s: a number with a leading zero is read as octal; leave the zero out", name)
	case name == "feature-gates":
		for _, gate := range slices.Sorted(maps.Keys(cmdline.Flags{"--" + name + "=" + value}.Pairs(name, "="))) {
			if err := known.CheckGate(gate); err != nil {
				return fmt.Errorf("--%s: %w", name, err)
			}
		}
	}
	return nil
}

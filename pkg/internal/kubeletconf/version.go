package kubeletconf

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootlet/bootlet/pkg/internal/strictyaml"
	"github.com/bootlet/bootlet/pkg/internal/supported"
)

// VersionProblems lists the fields and feature gates of a config that a kubelet version lacks. That kubelet would ignore
// such a field, and exit for such a gate. A version that is not supported has no problems, since nothing is known of it.
func VersionProblems(version string, config json.RawMessage) (problems []strictyaml.Problem) {
	release, err := supported.ForVersion(version)
	var fields map[string]any
	if err != nil || json.Unmarshal(config, &fields) != nil {
		return nil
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
		known, _ := supported.FlagsOf(version) // the version is supported
		for _, gate := range slices.Sorted(maps.Keys(gates)) {
			if err := known.CheckGate(gate); err != nil {
				problems = append(problems, strictyaml.Problem{Path: "featureGates." + gate, Message: err.Error()})
			}
		}
	}
	return problems
}

// FlagProblems yields, by its index, each --name=value that a kubelet version lacks or would misread.
func FlagProblems(version string, args []string) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		release, err := supported.ForVersion(version)
		if err != nil || len(args) == 0 {
			return
		}
		known, _ := supported.FlagsOf(version) // the version is supported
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

func (o Options) checkFlag(release supported.Release, known supported.Flags, name, value string) error {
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

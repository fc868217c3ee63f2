package kubeletconf

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootlet/bootlet/pkg/internal/strictyaml"
	"github.com/bootlet/bootlet/pkg/internal/supported"
)

// VersionProblems lists the fields and feature gates of a config that a kubelet version lacks.
// That kubelet would ignore such a field. A version that is not supported has no problems, since nothing is known of it.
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
	return problems
}

// CheckConfigFor refuses VersionProblems, each on a line of the error.
func CheckConfigFor(version string, config json.RawMessage) error {
	var errs []error
	for _, problem := range VersionProblems(version, config) {
		errs = append(errs, problem)
	}
	return errors.Join(errs...)
}

// CheckArgsFor refuses the flags that a kubelet version lacks or would misread, each on a line of the error.
func CheckArgsFor(version string, args []string) error {
	release, err := supported.ForVersion(version)
	if err != nil {
		return nil
	}
	options := KnownOptions()
	var errs []error
	for _, flag := range Flags(args).parse() {
		name := "--" + flag.name
		decimal, notDecimal := strconv.ParseInt(flag.value, 10, 64)
		read, _ := strconv.ParseInt(flag.value, 0, 64)
		if known, found := options[name]; !found {
			errs = append(errs, fmt.Errorf("%.80s: kubelet %s has no such flag; check its spelling", name, release.Kubernetes))
		} else if lack := known.lack(release.Minor); lack != "" {
			errs = append(errs, fmt.Errorf("%s: kubelet %s has no such flag, which %s; remove it", name, release.Kubernetes, lack))
		} else if notDecimal == nil && read != decimal && flag.name != "provider-id" {
			errs = append(errs, fmt.Errorf("%s: the kubelet reads a number with a leading zero as octal; remove the zero", name))
		}
	}
	return errors.Join(errs...)
}

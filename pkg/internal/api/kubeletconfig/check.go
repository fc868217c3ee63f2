package kubeletconfig

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"

	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

// CheckArgs returns an error with one line for each reserved flag among a kubelet's extra flags.
func CheckArgs(args []string) error {
	var errs []error
	for i, arg := range args {
		if arg == "--" {
			errs = append(errs, errors.New("--: the kubelet would ignore the flags after it; remove it"))
		}
		flag, isFlag := strings.CutPrefix(arg, "--")
		name, value, hasValue := strings.Cut(flag, "=")
		if !isFlag || name == "" {
			continue
		}
		name = strings.ReplaceAll(name, "_", "-")
		// A boolean flag never takes the next word as its value.
		if !hasValue && i+1 < len(args) && args[i+1] != "false" {
			value = args[i+1]
		}
		for _, s := range reservedSettings() {
			if s.flag == name && !s.allows(value) {
				errs = append(errs, fmt.Errorf("--%s: %s", name, s.problemMessage()))
			}
		}
	}
	return errors.Join(errs...)
}

// CheckConfig returns an error with one line for each unknown or reserved field in a user's KubeletConfiguration.
func CheckConfig(config json.RawMessage) error {
	_, err := validateConfig(config, refuseAmbiguous)
	return err
}

// ambiguity says whether to refuse or accept a value that YAML reads as something other than it looks, such as 0110.
type ambiguity int

const (
	refuseAmbiguous ambiguity = iota
	readAmbiguous
)

// validateConfig validates a user's config, and returns it as JSON without nulls, which in a merge would delete bootlet's own settings.
func validateConfig(config json.RawMessage, ambiguous ambiguity) (json.RawMessage, error) {
	if len(config) == 0 || string(config) == "null" {
		return json.RawMessage("{}"), nil
	}
	problems, err := strictyaml.Decode(config, new(kubeletv1beta1.KubeletConfiguration))
	if err != nil {
		return nil, err
	}
	var errs []error
	for _, problem := range problems {
		if !problem.Ambiguous || ambiguous == refuseAmbiguous {
			errs = append(errs, problem)
		}
	}
	var fields map[string]any
	if _, err := strictyaml.Decode(config, &fields); err != nil {
		return nil, err
	}
	for _, s := range reservedSettings() {
		// A parent of the wrong type is among the problems already.
		value, found, _ := unstructured.NestedFieldNoCopy(fields, strings.Split(s.field, ".")...)
		if found && s.field != "" && !s.allows(fmt.Sprint(value)) {
			errs = append(errs, strictyaml.Problem{Path: s.field, Message: s.problemMessage()})
		}
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return json.Marshal(fields)
}

// ParseOverride validates a user's KubeletConfiguration in YAML, and returns its fields as canonical JSON, or nil if it sets none.
func ParseOverride(text []byte) (json.RawMessage, error) { return parseOverride(text, refuseAmbiguous) }

// ParseStoredOverride parses and validates a config that nodes may run already. It accepts an ambiguous value, such as 0110,
// and reads it as YAML does.
func ParseStoredOverride(text []byte) (json.RawMessage, error) {
	return parseOverride(text, readAmbiguous)
}

func parseOverride(text []byte, ambiguous ambiguity) (json.RawMessage, error) {
	config, err := validateConfig(text, ambiguous)
	if errors.Is(err, strictyaml.EmptyError{}) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(config, &fields); err != nil {
		return nil, err
	}
	delete(fields, "apiVersion")
	delete(fields, "kind")
	if len(fields) == 0 {
		return nil, nil
	}
	return json.Marshal(fields)
}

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

// CheckArgs refuses the reserved flags among a kubelet's extra ones, each on a line of the error.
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
		for _, s := range reserved() {
			if s.flag == name && !s.allows(value) {
				errs = append(errs, fmt.Errorf("--%s: %s", name, s.refusal()))
			}
		}
	}
	return errors.Join(errs...)
}

// CheckConfig refuses unknown and reserved fields in a user's KubeletConfiguration, each on a line of the error.
func CheckConfig(config json.RawMessage) error {
	_, err := checked(config, refuseAmbiguous)
	return err
}

// ambiguity says what becomes of a value that YAML reads as something other than it looks.
type ambiguity int

const (
	refuseAmbiguous ambiguity = iota
	readAmbiguous
)

// checked returns config without its nulls, which in a merge would delete bootlet's own settings.
func checked(config json.RawMessage, ambiguous ambiguity) (json.RawMessage, error) {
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
	for _, s := range reserved() {
		// A parent of the wrong type is among the problems already.
		value, found, _ := unstructured.NestedFieldNoCopy(fields, strings.Split(s.field, ".")...)
		if found && s.field != "" && !s.allows(fmt.Sprint(value)) {
			errs = append(errs, strictyaml.Problem{Path: s.field, Message: s.refusal()})
		}
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return json.Marshal(fields)
}

// Override checks a user's KubeletConfiguration in YAML, and returns what it sets as JSON in one spelling, or nil.
func Override(text []byte) (json.RawMessage, error) { return override(text, refuseAmbiguous) }

// StoredOverride is Override for a config that nodes may run already. It reads an ambiguous value, such as 0110, as YAML does.
func StoredOverride(text []byte) (json.RawMessage, error) { return override(text, readAmbiguous) }

func override(text []byte, ambiguous ambiguity) (json.RawMessage, error) {
	config, err := checked(text, ambiguous)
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

package kubeletconfig

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"

	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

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

// Placement spells out the settings on which the CPU and memory managers' state files depend. It is empty while both are off.
func Placement(args []string, config json.RawMessage) string {
	var c kubeletv1beta1.KubeletConfiguration
	_ = json.Unmarshal(config, &c) // what cannot be read is not set
	flag := func(name string) string {
		value, _ := Flags(args).Get(name)
		return value
	}
	cpu, memory := cmp.Or(flag("cpu-manager-policy"), c.CPUManagerPolicy), cmp.Or(flag("memory-manager-policy"), c.MemoryManagerPolicy)
	var placement string
	if strings.EqualFold(cpu, "static") {
		placement += fmt.Sprintln("cpu", c.CPUManagerPolicyOptions, c.ReservedSystemCPUs, c.KubeReserved["cpu"], c.SystemReserved["cpu"],
			flag("cpu-manager-policy-options"), flag("reserved-cpus"), flag("kube-reserved"), flag("system-reserved"))
	}
	if strings.EqualFold(memory, "static") {
		reserved, _ := json.Marshal(c.ReservedMemory)
		placement += fmt.Sprintln("memory", string(reserved), flag("reserved-memory"))
	}
	return placement
}

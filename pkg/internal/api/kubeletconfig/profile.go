package kubeletconfig

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
)

// profileFields are the fields of a KubeletConfiguration that a cluster's profile sets.
type profileFields struct {
	SystemReserved   map[string]string `json:"systemReserved,omitempty"`
	Shutdown         string            `json:"shutdownGracePeriod,omitempty"`
	ShutdownCritical string            `json:"shutdownGracePeriodCriticalPods,omitempty"`
	SeccompDefault   bool              `json:"seccompDefault,omitempty"`
	PodPidsLimit     int               `json:"podPidsLimit,omitempty"`
	CipherSuites     []string          `json:"tlsCipherSuites,omitempty"`
}

// StrongCipherSuites returns the suites of TLS 1.2 that have forward secrecy and authenticated encryption.
func StrongCipherSuites() (suites []string) {
	for _, key := range []string{"ECDSA", "RSA"} {
		for _, cipher := range []string{"AES_128_GCM_SHA256", "AES_256_GCM_SHA384", "CHACHA20_POLY1305"} {
			suites = append(suites, "TLS_ECDHE_"+key+"_WITH_"+cipher)
		}
	}
	return suites
}

// profileDefaults returns the profile's fields, without those that would contradict the user's config, which is valid JSON.
func (in Inputs) profileDefaults(user json.RawMessage) (fields profileFields) {
	if !in.Production {
		return fields
	}
	var given map[string]json.RawMessage
	_ = json.Unmarshal(user, &given)
	// A static memory manager's reservedMemory must add up to all that is reserved.
	if given["reservedMemory"] == nil && !cmdline.Flags(in.Args).Has("reserved-memory") {
		const least, most = 256, 2048
		fields.SystemReserved = map[string]string{"cpu": "100m", "memory": fmt.Sprintf("%dMi", min(max(in.Memory>>20/20, least), most))}
	}
	// Ubuntu lets nothing delay a shutdown for longer than 30 s.
	isGracePeriod := func(name string) bool { return strings.HasPrefix(name, "shutdownGracePeriod") }
	if !slices.ContainsFunc(slices.Collect(maps.Keys(given)), isGracePeriod) {
		fields.Shutdown, fields.ShutdownCritical = "30s", "10s"
	}
	if in.Hardened {
		fields.SeccompDefault, fields.PodPidsLimit, fields.CipherSuites = true, 4096, StrongCipherSuites()
	}
	return fields
}

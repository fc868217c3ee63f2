package kubeletconfig

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
)

// A kubelet drops its default for these two settings as soon as it is given any value. No other map or list has a default.
const (
	evictionHardFlag = "eviction-hard"
	enforceFlag      = "enforce-node-allocatable"
)

const enforcePods, enforceNone = "pods", "none"

func defaultEvictionHard() map[string]string {
	return map[string]string{
		"memory.available": "100Mi", "nodefs.available": "10%", "nodefs.inodesFree": "5%", "imagefs.available": "15%", "imagefs.inodesFree": "5%",
	}
}

// Settings are a kubelet's flags and config.
type Settings struct {
	Flags  cmdline.Flags
	Config json.RawMessage
}

// defaultableFields holds the config's fields whose defaults bootlet preserves, and those that say whether to do so.
type defaultableFields struct {
	EvictionHard  map[string]string `json:"evictionHard,omitempty"`
	Enforce       []string          `json:"enforceNodeAllocatable,omitempty"`
	MergeEviction *bool             `json:"mergeDefaultEvictionSettings,omitempty"`
	CgroupsPerQOS *bool             `json:"cgroupsPerQOS,omitempty"`
}

func (s Settings) defaultableFields() (d defaultableFields) {
	_ = json.Unmarshal(s.Config, &d) // what cannot be read is not set
	return d
}

// ConfigWithDefaults returns the config plus the defaults that its own values would drop: the eviction thresholds that it
// does not name, and the enforcement of allocatable resources for pods. If none is dropped, the config is returned byte for byte.
// host is an adopted host's own settings: a default that those drop stays dropped.
func (s Settings) ConfigWithDefaults(host Settings) (json.RawMessage, error) {
	own := s.defaultableFields()
	var patch defaultableFields
	if s.setsEvictionHard() && !host.setsEvictionHard() && ptr.Deref(own.MergeEviction, true) {
		patch.EvictionHard = defaultEvictionHard()
		maps.DeleteFunc(patch.EvictionHard, func(signal, _ string) bool { return own.EvictionHard[signal] != "" })
	}
	if s.dropsPodEnforcement() && slices.Contains(host.enforcedLevels(), enforcePods) && !slices.Contains(own.Enforce, enforcePods) {
		patch.Enforce = append([]string{enforcePods}, slices.DeleteFunc(own.Enforce, func(level string) bool { return level == enforceNone })...)
	}
	if len(patch.EvictionHard)+len(patch.Enforce) == 0 {
		return s.Config, nil
	}
	return applyPatch(s.Config, patch)
}

// FlagsWithDefaults returns the flags, preceded by the config's values for --eviction-hard and --enforce-node-allocatable
// where the flags would drop them. A kubelet replaces the config's value with a flag's first use, and adds each later use.
// Nothing is added for a flag that an adopted host has of its own.
func (s Settings) FlagsWithDefaults(host cmdline.Flags) cmdline.Flags {
	own := s.defaultableFields()
	var first cmdline.Flags
	if s.Flags.Has(evictionHardFlag) && !host.Has(evictionHardFlag) && len(own.EvictionHard) > 0 {
		var thresholds []string
		for _, signal := range slices.Sorted(maps.Keys(own.EvictionHard)) {
			thresholds = append(thresholds, signal+"<"+own.EvictionHard[signal])
		}
		first = append(first, "--"+evictionHardFlag+"="+strings.Join(thresholds, ","))
	}
	if s.dropsPodEnforcement() && !host.Has(enforceFlag) && slices.Contains(own.Enforce, enforcePods) {
		first = append(first, "--"+enforceFlag+"="+enforcePods)
	}
	return append(first, s.Flags...)
}

// WithImplicitDefaults returns the config with the kubelet's defaults for evictionHard and enforceNodeAllocatable
// where it leaves them out, so that configs can be compared.
func WithImplicitDefaults(config json.RawMessage) json.RawMessage {
	own := Settings{Config: config}.defaultableFields()
	var patch defaultableFields
	if own.EvictionHard == nil {
		patch.EvictionHard = defaultEvictionHard()
	}
	if own.Enforce == nil {
		patch.Enforce = []string{enforcePods}
	}
	if merged, err := applyPatch(config, patch); err == nil {
		return merged
	}
	return config
}

func (s Settings) setsEvictionHard() bool {
	return s.defaultableFields().EvictionHard != nil || s.Flags.Has(evictionHardFlag)
}

// evictionHard returns the hard eviction thresholds in effect, by signal. The flag overrides the config.
func (s Settings) evictionHard() map[string]string {
	if !s.setsEvictionHard() {
		return defaultEvictionHard()
	}
	thresholds := map[string]string{}
	maps.Copy(thresholds, s.defaultableFields().EvictionHard)
	maps.Copy(thresholds, s.Flags.Pairs(evictionHardFlag, "<"))
	return thresholds
}

// enforcedLevels returns the enforceNodeAllocatable list in effect.
func (s Settings) enforcedLevels() []string {
	if s.Flags.Has(enforceFlag) {
		return s.Flags.List(enforceFlag)
	}
	if levels := s.defaultableFields().Enforce; levels != nil {
		return levels
	}
	return []string{enforcePods}
}

// dropsPodEnforcement reports whether the enforceNodeAllocatable list has neither "pods" nor "none".
// It is false without QoS cgroups, since a kubelet then starts only with an empty list.
func (s Settings) dropsPodEnforcement() bool {
	qos := ptr.Deref(s.defaultableFields().CgroupsPerQOS, true)
	if value, given := s.Flags.Get("cgroups-per-qos"); given {
		on, err := strconv.ParseBool(value)
		qos = on || err != nil // the bare flag means true
	}
	levels := s.enforcedLevels()
	return qos && !slices.Contains(levels, enforcePods) && !slices.Contains(levels, enforceNone)
}

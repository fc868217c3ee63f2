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

// A kubelet drops its default for one of these as soon as it is given any value. No other map or list has a default.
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

// defaulted are the fields that have a default to keep, and those that say whether to keep it.
type defaulted struct {
	EvictionHard  map[string]string `json:"evictionHard,omitempty"`
	Enforce       []string          `json:"enforceNodeAllocatable,omitempty"`
	MergeEviction *bool             `json:"mergeDefaultEvictionSettings,omitempty"`
	CgroupsPerQOS *bool             `json:"cgroupsPerQOS,omitempty"`
}

func (s Settings) defaulted() (d defaulted) {
	_ = json.Unmarshal(s.Config, &d) // what cannot be read is not set
	return d
}

// ConfigWithDefaults adds to the config the default eviction thresholds that the settings do not name, and the enforcement for pods.
// host is an adopted host's own settings: a default that those drop stays dropped. Settings that drop none give their config byte for byte.
func (s Settings) ConfigWithDefaults(host Settings) (json.RawMessage, error) {
	own := s.defaulted()
	var patch defaulted
	if s.setsEvictionHard() && !host.setsEvictionHard() && ptr.Deref(own.MergeEviction, true) {
		patch.EvictionHard = defaultEvictionHard()
		maps.DeleteFunc(patch.EvictionHard, func(signal, _ string) bool { return own.EvictionHard[signal] != "" })
	}
	if s.dropsPods() && slices.Contains(host.enforced(), enforcePods) && !slices.Contains(own.Enforce, enforcePods) {
		patch.Enforce = append([]string{enforcePods}, slices.DeleteFunc(own.Enforce, func(level string) bool { return level == enforceNone })...)
	}
	if len(patch.EvictionHard)+len(patch.Enforce) == 0 {
		return s.Config, nil
	}
	return applyPatch(s.Config, patch)
}

// FlagsWithDefaults makes the two flags add to what ConfigWithDefaults has kept. A kubelet replaces the config's value
// with a flag's first use and adds each later use, so the config's value goes first. An adopted host's own flags stay as they are.
func (s Settings) FlagsWithDefaults(host cmdline.Flags) cmdline.Flags {
	own := s.defaulted()
	var first cmdline.Flags
	if s.Flags.Has(evictionHardFlag) && !host.Has(evictionHardFlag) && len(own.EvictionHard) > 0 {
		var thresholds []string
		for _, signal := range slices.Sorted(maps.Keys(own.EvictionHard)) {
			thresholds = append(thresholds, signal+"<"+own.EvictionHard[signal])
		}
		first = append(first, "--"+evictionHardFlag+"="+strings.Join(thresholds, ","))
	}
	if s.dropsPods() && !host.Has(enforceFlag) && slices.Contains(own.Enforce, enforcePods) {
		first = append(first, "--"+enforceFlag+"="+enforcePods)
	}
	return append(first, s.Flags...)
}

// ConfigSpelledOut adds the kubelet's own defaults for the two fields where the config leaves them out, for comparing configs.
func ConfigSpelledOut(config json.RawMessage) json.RawMessage {
	own := Settings{Config: config}.defaulted()
	var patch defaulted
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
	return s.defaulted().EvictionHard != nil || s.Flags.Has(evictionHardFlag)
}

// evictionHard gives the thresholds that count, with the flag's over the config's.
func (s Settings) evictionHard() map[string]string {
	if !s.setsEvictionHard() {
		return defaultEvictionHard()
	}
	thresholds := map[string]string{}
	maps.Copy(thresholds, s.defaulted().EvictionHard)
	maps.Copy(thresholds, s.Flags.Pairs(evictionHardFlag, "<"))
	return thresholds
}

// enforced is the list that a kubelet would take from the settings as they are.
func (s Settings) enforced() []string {
	if s.Flags.Has(enforceFlag) {
		return s.Flags.List(enforceFlag)
	}
	if levels := s.defaulted().Enforce; levels != nil {
		return levels
	}
	return []string{enforcePods}
}

// dropsPods reports whether the list lacks pods without saying none. Without QoS cgroups a kubelet starts only with an empty list.
func (s Settings) dropsPods() bool {
	qos := ptr.Deref(s.defaulted().CgroupsPerQOS, true)
	if value, given := s.Flags.Get("cgroups-per-qos"); given {
		on, err := strconv.ParseBool(value)
		qos = on || err != nil // the bare flag means true
	}
	levels := s.enforced()
	return qos && !slices.Contains(levels, enforcePods) && !slices.Contains(levels, enforceNone)
}

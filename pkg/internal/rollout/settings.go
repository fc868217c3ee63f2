package rollout

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"
)

// The keys of the ConfigMap of Settings.
const (
	PausedKey       = "paused"
	DrainKey        = "drain"
	DrainTimeoutKey = "drainTimeout"
	PurgedKey       = "purged"
	RetryKey        = "retry"
)

// When nodes are drained.
const (
	DrainAuto   = "auto"
	DrainAlways = "always"
	DrainNever  = "never"
)

// Settings are how the user wants rollouts to go.
type Settings struct {
	Paused       bool
	Drain        string
	DrainTimeout time.Duration
	// Purged lists the versions that no node may run or keep.
	Purged []string
	// Retry is any text. Changing it makes every failed change a new one.
	Retry string
	// Problem says what could not be read. Rollouts then wait.
	Problem string
}

// ParseSettings gives the defaults for nil.
func ParseSettings(configMap *corev1.ConfigMap) Settings {
	s := Settings{Drain: DrainAuto, DrainTimeout: 10 * time.Minute}
	if configMap == nil {
		return s
	}
	var problems []string
	for _, key := range slices.Sorted(maps.Keys(configMap.Data)) {
		if fix := s.set(key, strings.TrimSpace(configMap.Data[key])); fix != "" {
			problems = append(problems, fmt.Sprintf("ConfigMap %s: %s: %s", configMap.Name, key, fix))
		}
	}
	s.Problem = strings.Join(problems, "; ")
	return s
}

func (s *Settings) set(key, value string) (fix string) {
	var err error
	switch key {
	case PausedKey:
		if s.Paused, err = strconv.ParseBool(value); err != nil {
			return "use true or false"
		}
	case DrainKey:
		if s.Drain = strings.ToLower(value); !slices.Contains([]string{DrainAuto, DrainAlways, DrainNever}, s.Drain) {
			return "use auto, always or never"
		}
	case DrainTimeoutKey:
		if s.DrainTimeout, err = time.ParseDuration(value); err != nil || s.DrainTimeout <= 0 {
			return "use a duration, such as 10m"
		}
	case PurgedKey:
		for _, version := range strings.FieldsFunc(value, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
			if _, err := utilversion.ParseSemantic(version); err != nil {
				fix = "list full versions, such as 1.34.0"
			}
			s.Purged = append(s.Purged, strings.TrimPrefix(version, "v"))
		}
	case RetryKey:
		s.Retry = value
	default:
		return "unknown key; use paused, drain, drainTimeout, purged or retry"
	}
	return fix
}

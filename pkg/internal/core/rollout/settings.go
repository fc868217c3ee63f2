package rollout

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

// The keys of the ConfigMap that holds the Settings.
const (
	PausedKey       = "paused"
	DrainKey        = "drain"
	DrainTimeoutKey = "drainTimeout"
	EmptyDirKey     = "deleteEmptyDirData"
	BarePodsKey     = "deleteBarePods"
	PurgedKey       = "purged"
	RetryKey        = "retry"
)

// Settings are the user's settings for all rollouts.
type Settings struct {
	Paused       bool
	Drain        string
	DrainTimeout time.Duration
	// Allow says what the drains of every rollout may delete.
	Allow drain.Allow
	// Overrides are drain rules for single changes, by TemplateKey or LayerKey.
	Overrides map[string]drain.Rule
	// Purged lists the versions that no node may run or keep.
	Purged []string
	// Retry is any text. Changing it makes every failed change a new one.
	Retry string
	// Problem says what could not be read. Rollouts then wait.
	Problem string
}

// ParseSettings reads the rollout ConfigMap, and returns the defaults for nil. Mistakes are reported in Settings.Problem.
func ParseSettings(configMap *corev1.ConfigMap) Settings {
	s := Settings{Drain: drain.Auto, DrainTimeout: 10 * time.Minute}
	if configMap == nil {
		return s
	}
	var problems []string
	for _, key := range slices.Sorted(maps.Keys(configMap.Data)) {
		if fix := s.parseKey(key, strings.TrimSpace(configMap.Data[key])); fix != "" {
			problems = append(problems, fmt.Sprintf("ConfigMap %s: %s: %s", configMap.Name, key, fix))
		}
	}
	if text := configMap.Annotations[names.DrainOverridesAnnotation]; text != "" && json.Unmarshal([]byte(text), &s.Overrides) != nil {
		s.Overrides = nil
		problems = append(problems, fmt.Sprintf("ConfigMap %s: the annotation %s cannot be read; remove it",
			configMap.Name, names.DrainOverridesAnnotation))
	}
	s.Problem = strings.Join(problems, "; ")
	return s
}

// parseKey parses the value of one key into s. For a bad key or value, it returns how to fix that.
func (s *Settings) parseKey(key, value string) (fix string) {
	var err error
	switch key {
	case PausedKey:
		return setBool(&s.Paused, value)
	case EmptyDirKey:
		return setBool(&s.Allow.DeleteEmptyDirData, value)
	case BarePodsKey:
		return setBool(&s.Allow.DeleteBarePods, value)
	case DrainKey:
		if s.Drain = strings.ToLower(value); !slices.Contains([]string{drain.Auto, drain.Always, drain.Never}, s.Drain) {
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
		return "unknown key; use paused, drain, drainTimeout, deleteEmptyDirData, deleteBarePods, purged or retry"
	}
	return fix
}

func setBool(field *bool, value string) (fix string) {
	parsed, err := strconv.ParseBool(value)
	if err != nil {
		return "use true or false"
	}
	*field = parsed
	return ""
}

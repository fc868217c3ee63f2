package kubeletadmin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// flatConfig maps a config's dotted field paths to their values. A list is one value, since a merge replaces it whole.
type flatConfig map[string]any

// flattenConfig turns a JSON config into a flatConfig, without apiVersion and kind. The result is empty if config is not an object.
func flattenConfig(config []byte) flatConfig {
	var fields map[string]any
	decoder := json.NewDecoder(bytes.NewReader(config))
	decoder.UseNumber()
	all := flatConfig{}
	if decoder.Decode(&fields) == nil {
		delete(fields, "apiVersion")
		delete(fields, "kind")
		all.add("", fields)
	}
	return all
}

func (l flatConfig) add(prefix string, fields map[string]any) {
	for name, value := range fields {
		if inner, ok := value.(map[string]any); ok {
			l.add(prefix+name+".", inner)
		} else if value != nil {
			l[prefix+name] = value
		}
	}
}

// sortedFields returns the paths that any of the configs has.
func sortedFields(configs ...flatConfig) []string {
	all := flatConfig{}
	for _, config := range configs {
		maps.Copy(all, config)
	}
	return slices.Sorted(maps.Keys(all))
}

// sameMeaning reports whether two config values are equal, allowing for how a kubelet prints its config:
// it reformats durations and quantities, and leaves out zero values.
func sameMeaning(a, b any) bool {
	if a == nil || b == nil {
		return isZero(a) && isZero(b)
	}
	switch a := a.(type) {
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, sameMeaning)
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && !slices.ContainsFunc(sortedFields(a, b), func(name string) bool { return !sameMeaning(a[name], b[name]) })
	}
	first, second := fmt.Sprint(a), fmt.Sprint(b)
	return first == second || sameDuration(a, b) || sameQuantity(first, second)
}

func isZero(value any) bool {
	if list, ok := value.([]any); ok {
		return len(list) == 0
	}
	return slices.Contains([]string{"<nil>", "", "false", "0", "0s", "map[]"}, fmt.Sprint(value))
}

func sameDuration(a, b any) bool {
	parse := func(value any) (time.Duration, error) {
		// The logging settings also take nanoseconds.
		if number, ok := value.(json.Number); ok {
			value = number.String() + "ns"
		}
		return time.ParseDuration(fmt.Sprint(value))
	}
	first, errA := parse(a)
	second, errB := parse(b)
	return errA == nil && errB == nil && first == second
}

func sameQuantity(a, b string) bool {
	first, errA := resource.ParseQuantity(a)
	second, errB := resource.ParseQuantity(b)
	return errA == nil && errB == nil && first.Cmp(second) == 0
}

// formatValue formats a config value for a table.
func formatValue(value any) string {
	if value == nil {
		return "(unset)"
	}
	if text, ok := value.(string); ok && text != "" {
		return text
	}
	data, _ := json.Marshal(value) // it came from JSON
	return string(data)
}

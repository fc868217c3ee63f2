package upgrade

import (
	"maps"
	"slices"
)

// mergeValue returns live with the change from before to after applied. nil means absent, field is the value's key, and no
// argument is modified. It ignores all that bootlet does not change, so it need not recognize a user's edits or the API
// server's defaults. A strategic merge patch would replace a command line as a whole, and bring back list items that the user
// removed.
func mergeValue(field string, before, after, live any) any {
	switch {
	case same(before, after):
		return live
	case allAre[object](before, after, live):
		return absentIfEmpty(mergeObject(as[object](before), as[object](after), as[object](live)), after)
	case allAre[[]any](before, after, live):
		return absentIfEmpty(mergeList(field, as[[]any](before), as[[]any](after), as[[]any](live)), after)
	}
	return after
}

// allAre reports whether each value is a T or nil.
func allAre[T any](values ...any) bool {
	return !slices.ContainsFunc(values, func(value any) bool {
		_, ok := value.(T)
		return !ok && value != nil
	})
}

// absentIfEmpty returns nil for an empty list or object, unless after is an empty one too.
func absentIfEmpty(merged, after any) any {
	if isEmpty(merged) && !isEmpty(after) {
		return nil
	}
	return merged
}

// mergeObject is mergeValue for JSON objects.
func mergeObject(before, after, live object) object {
	merged := object{}
	maps.Copy(merged, live)
	for _, key := range keysOf(before, after) {
		if !same(before[key], after[key]) {
			setOrDelete(merged, key, mergeValue(key, before[key], after[key], live[key]))
		}
	}
	return merged
}

// setOrDelete sets a key, or deletes it if value is nil.
func setOrDelete(into object, key string, value any) {
	into[key] = value
	if value == nil {
		delete(into, key)
	}
}

// mergeList is mergeValue for lists. It keeps live's order, and adds new items at the end. An item that the user removed stays removed.
func mergeList(field string, before, after, live []any) []any {
	merged := []any{}
	for _, item := range live {
		old, now := findItem(field, item, before), findItem(field, item, after)
		switch {
		case same(old, now):
			merged = append(merged, item)
		case now != nil:
			merged = append(merged, mergeItem(field, as[object](old), now, as[object](item)))
		}
	}
	for _, item := range after {
		if findItem(field, item, before) == nil && findItem(field, item, merged) == nil {
			merged = append(merged, item)
		}
	}
	return merged
}

// findItem returns the item of list that has the same merge key as item, or nil. In other lists than these, the key is the
// whole item.
func findItem(field string, item any, list []any) any {
	identity := func(item any) any {
		switch field {
		case "volumeMounts":
			return as[object](item)["mountPath"]
		case "containers", "initContainers", "env", "volumes":
			return as[object](item)["name"]
		}
		return item
	}
	if i := slices.IndexFunc(list, func(other any) bool { return same(identity(other), identity(item)) }); i >= 0 {
		return list[i]
	}
	return nil
}

// mergeItem is mergeValue for one item of the list named field.
func mergeItem(field string, before object, after any, live object) any {
	now := as[object](after)
	if before == nil {
		return after
	}
	if field == "containers" || field == "initContainers" {
		return mergeContainer(before, now, live)
	}
	// A volume or a variable has only one source. If the user chose another kind than bootlet, bootlet's item replaces it.
	for _, source := range []string{"hostPath", "configMap", "value", "valueFrom"} {
		if now[source] != nil && live[source] == nil {
			return after
		}
	}
	return mergeObject(before, now, live)
}

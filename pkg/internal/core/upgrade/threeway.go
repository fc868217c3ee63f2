package upgrade

import (
	"maps"
	"slices"
)

// mergeValue makes in live the change from before to after. nil is a value that is absent, and no argument is written to.
// What bootlet does not change is never looked at, so neither a user's edit nor an API server's default has to be recognised.
// field is the name under which the value stands.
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

// allAre passes over absent values.
func allAre[T any](values ...any) bool {
	return !slices.ContainsFunc(values, func(value any) bool {
		_, ok := value.(T)
		return !ok && value != nil
	})
}

func absentIfEmpty(merged, after any) any {
	if isEmpty(merged) && !isEmpty(after) {
		return nil
	}
	return merged
}

func mergeObject(before, after, live object) object {
	merged := object{}
	maps.Copy(merged, live)
	for _, key := range keysOf(before, after) {
		if !same(before[key], after[key]) {
			put(merged, key, mergeValue(key, before[key], after[key], live[key]))
		}
	}
	return merged
}

// put takes the key out for an absent value.
func put(into object, key string, value any) {
	into[key] = value
	if value == nil {
		delete(into, key)
	}
}

// mergeList keeps live's order, with new items at the end. An item that the user took out stays out.
func mergeList(field string, before, after, live []any) []any {
	merged := []any{}
	for _, item := range live {
		old, now := counterpart(field, item, before), counterpart(field, item, after)
		switch {
		case same(old, now):
			merged = append(merged, item)
		case now != nil:
			merged = append(merged, mergeItem(field, as[object](old), now, as[object](item)))
		}
	}
	for _, item := range after {
		if counterpart(field, item, before) == nil && counterpart(field, item, merged) == nil {
			merged = append(merged, item)
		}
	}
	return merged
}

// counterpart finds the same item in another list: by what Kubernetes tells them apart by, or else by its whole value.
func counterpart(field string, item any, list []any) any {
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

func mergeItem(field string, before object, after any, live object) any {
	now := as[object](after)
	if before == nil {
		return after
	}
	if field == "containers" || field == "initContainers" {
		return mergeContainer(before, now, live)
	}
	// A volume or a variable has one source, so bootlet's cannot stand beside another that the user chose.
	for _, source := range []string{"hostPath", "configMap", "value", "valueFrom"} {
		if now[source] != nil && live[source] == nil {
			return after
		}
	}
	return mergeObject(before, now, live)
}

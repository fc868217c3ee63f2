package kubeletadmin

import (
	"encoding/json"
	"reflect"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
)

// fieldDiffs compares two merged configs as the node's kubelet would get them: with its defaults, and under its flags.
func (n standing) fieldDiffs(from, to json.RawMessage) []FieldDiff {
	flags := kubeletconfig.Flags(rollout.KubeletContainer(&n.set.Spec.Template.Spec).Args)
	var host kubeletconfig.Settings
	if n.node.Labels[names.AdoptedLabel] == "true" {
		host.Config = json.RawMessage(n.node.Annotations[names.BaseConfigAnnotation])
	}
	withDefaults := func(config json.RawMessage) json.RawMessage {
		complete, _ := kubeletconfig.Settings{Flags: flags, Config: config}.ConfigWithDefaults(host) // it is the result of a merge
		return complete
	}
	// A node that lacks the defaults gets them with any change, and only then.
	if rollout.ProgressOf(n.node).HasDefaults || len(changedFields(from, to)) == 0 {
		from = withDefaults(from)
	}
	to = withDefaults(to)
	fields := changedFields(kubeletconfig.ConfigSpelledOut(from), kubeletconfig.ConfigSpelledOut(to))
	if len(fields) == 0 {
		// Writing out a default is a new revision too.
		fields = changedFields(from, to)
	}
	if len(flags) > 0 && len(fields) > 0 {
		options := kubeletconfig.KnownOptions()
		for i, f := range fields {
			fields[i].OverriddenBy = options.OverridingFlag(flags, f.Field)
		}
	}
	return fields
}

func changedFields(from, to json.RawMessage) (fields []FieldDiff) {
	before, after := leavesOf(from), leavesOf(to)
	for _, field := range fieldsOf(before, after) {
		if !reflect.DeepEqual(before[field], after[field]) {
			fields = append(fields, FieldDiff{Field: field, From: before[field], To: after[field]})
		}
	}
	return fields
}

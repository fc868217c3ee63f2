package upgrade

import "github.com/bootlet/bootlet/pkg/internal/api/names"

// mergeContainer treats the image and the flags by their own rules.
func mergeContainer(before, after, live object) object {
	merged := mergeObject(before, after, live)
	put(merged, "image", mergeImage(as[string](before["image"]), as[string](after["image"]), as[string](live["image"])))
	words := map[string][]any{}
	for _, arg := range mergeFlags(argumentsOf(before), argumentsOf(after), argumentsOf(live)) {
		for _, word := range arg.words {
			words[arg.field] = append(words[arg.field], word)
		}
	}
	for _, field := range argumentFields() {
		put(merged, field, absentIfEmpty(words[field], live[field]))
	}
	return merged
}

// mergeImage keeps a repository of the user's. Their digest goes with the old tag, or it would hold the old version.
func mergeImage(before, after, live string) string {
	oldRepository, oldTag := names.SplitImage(before)
	_, tag := names.SplitImage(after)
	repository, _ := names.SplitImage(live)
	switch {
	case before == after:
		return live
	case repository == oldRepository:
		return after
	case tag == oldTag:
		return live
	}
	return repository + ":" + tag
}

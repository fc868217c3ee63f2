package upgrade

import (
	"strings"
)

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
	oldRepository, oldTag := splitImage(before)
	_, tag := splitImage(after)
	repository, _ := splitImage(live)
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

func splitImage(image string) (repository, tag string) {
	image, _, _ = strings.Cut(image, "@")
	if colon := strings.LastIndex(image, ":"); colon > strings.LastIndex(image, "/") {
		return image[:colon], image[colon+1:]
	}
	return image, ""
}

package diagnose

import "strings"

// words keeps the names in a command line or an environment, and only the values known to be harmless.
func (r *redactor) words(words []any, programFirst bool) {
	r.compile()
	previous := ""
	for i, item := range words {
		word, isText := item.(string)
		if !isText {
			words[i] = r.value("", item)
			continue
		}
		name, value, assigns := strings.Cut(word, "=")
		isFlag := r.flagName.MatchString(name)
		switch {
		case isFlag && !assigns:
		case isFlag:
			if r.setting(name, value) || !r.harmlessFlag.MatchString(name) && !r.harmlessValue.MatchString(value) {
				value = removed
			}
			words[i] = name + "=" + r.text(value)
		case i == 0 && programFirst && !assigns && !strings.ContainsAny(word, " \t\n"):
			words[i] = r.text(word)
		default:
			r.setting(previous, word)
			words[i] = removed
		}
		previous = word
	}
}

func (r *redactor) variables(variables []any) {
	for i, item := range variables {
		if variable, isText := item.(string); isText {
			name, value, _ := strings.Cut(variable, "=")
			r.setting(name, value)
			variables[i] = name + "=" + removed
		} else if fields, isObject := item.(map[string]any); isObject && fields["value"] != nil {
			name, _ := fields["name"].(string)
			value, _ := fields["value"].(string)
			r.setting(name, value)
			fields["value"] = removed
		}
	}
}

// value cleans decoded JSON, found under that key. It may change value in place.
func (r *redactor) value(key string, value any) any {
	r.compile()
	switch value := value.(type) {
	case string:
		if r.setting(key, value) {
			return removed
		}
		return r.text(value)
	case []any:
		switch key {
		case "command", "args", "extraArgs", "flags":
			r.words(value, key == "command")
		case "env", "proxy":
			r.variables(value)
		default:
			for i, item := range value {
				value[i] = r.value(key, item)
			}
		}
	case map[string]any:
		for name, item := range value {
			if key == "staticPodURLHeader" {
				value[name] = r.value(key, item)
			} else {
				value[name] = r.value(name, item)
			}
		}
	}
	return value
}

package diagnose

import "strings"

// redactArgs removes, in place, each value of a command line that is not known to be harmless. The flags' names stay.
func (r *redactor) redactArgs(words []any, programFirst bool) {
	r.compile()
	previous := ""
	for i, item := range words {
		word, isText := item.(string)
		if !isText {
			words[i] = r.redactJSON("", item)
			continue
		}
		name, value, assigns := strings.Cut(word, "=")
		isFlag := r.flagName.MatchString(name)
		switch {
		case isFlag && !assigns:
		case isFlag:
			if r.learnSetting(name, value) || !r.harmlessFlag.MatchString(name) && !r.harmlessValue.MatchString(value) {
				value = removed
			}
			words[i] = name + "=" + r.redactText(value)
		case i == 0 && programFirst && !assigns && !strings.ContainsAny(word, " \t\n"):
			words[i] = r.redactText(word)
		default:
			r.learnSetting(previous, word)
			words[i] = removed
		}
		previous = word
	}
}

// redactEnv removes, in place, the value of each environment variable.
func (r *redactor) redactEnv(variables []any) {
	for i, item := range variables {
		if variable, isText := item.(string); isText {
			name, value, _ := strings.Cut(variable, "=")
			r.learnSetting(name, value)
			variables[i] = name + "=" + removed
		} else if fields, isObject := item.(map[string]any); isObject && fields["value"] != nil {
			name, _ := fields["name"].(string)
			value, _ := fields["value"].(string)
			r.learnSetting(name, value)
			fields["value"] = removed
		}
	}
}

// redactJSON returns decoded JSON without secrets. key is the field that holds value. It may modify value in place.
func (r *redactor) redactJSON(key string, value any) any {
	r.compile()
	switch value := value.(type) {
	case string:
		if r.learnSetting(key, value) {
			return removed
		}
		return r.redactText(value)
	case []any:
		switch key {
		case "command", "args", "extraArgs", "flags":
			r.redactArgs(value, key == "command")
		case "env", "proxy":
			r.redactEnv(value)
		default:
			for i, item := range value {
				value[i] = r.redactJSON(key, item)
			}
		}
	case map[string]any:
		for name, item := range value {
			if key == "staticPodURLHeader" {
				value[name] = r.redactJSON(key, item)
			} else {
				value[name] = r.redactJSON(name, item)
			}
		}
	}
	return value
}

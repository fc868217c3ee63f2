package strictyaml

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestAValueMeansWhatItLooksLike(t *testing.T) {
	for text, want := range map[string]string{
		"count: 0":                     `{}`,
		"count: 007":                   `{"count":7}`,
		"count: +110":                  `{"count":110}`,
		"count: 1_10":                  `{"count":110}`,
		"count: 0x10":                  `{"count":16}`,
		"count: 0o110":                 `{"count":72}`,
		"name: '0110'":                 `{"name":"0110"}`,
		"name: !!str 0110":             `{"name":"0110"}`,
		"name: 1:30":                   `{"name":"1:30"}`,
		"labels: {0110: off, 1.30: n}": `{"labels":{"0110":"off","1.30":"n"}}`,
	} {
		var value sample
		problems, err := Decode([]byte(text), &value)
		if got, _ := json.Marshal(value); err != nil || len(problems) > 0 || string(got) != want {
			t.Errorf("%q gives %s, %v, %v; want %s", text, got, problems, err, want)
		}
	}
}

func TestAValueThatWouldMeanSomethingElseIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"count: 0110":                   "1 count: YAML reads 0110 as the octal number 72; write 110",
		"count: -010":                   "1 count: YAML reads -010 as the octal number -8; write -10",
		"count: 0_110":                  "1 count: YAML reads 0_110 as the octal number 72; write 110",
		"raw:\n  a: [0110]":             "2 raw.a[0]: YAML reads 0110",
		"count: 1:30":                   "1 count: expected a whole number",
		"name: 1.30":                    "1 name: expected text, found the number 1.30",
		"name: !env HOME":               "1 name: YAML reads a word that begins with ! as a tag",
		"name: !!binary aGk=":           "1 name: YAML reads a word that begins with ! as a tag",
		"labels: !include {a: b}":       "1 labels: YAML reads a word that begins with ! as a tag",
		"labels:\n  !a b: c":            "2 labels.b: YAML reads a word that begins with ! as a tag",
		"name: &a b\nlabels:\n  *a : c": "3 labels.a: a key must be text",
		"labels: {{ a }}":               "1 labels.: a key must be text",
	} {
		problems, err := Decode([]byte(text), new(sample))
		if err != nil || len(problems) != 1 || !strings.HasPrefix(fmt.Sprint(problems[0].Line, " ", problems[0]), want) {
			t.Errorf("%q gives %v, %v; want %q", text, problems, err, want)
		}
	}
}

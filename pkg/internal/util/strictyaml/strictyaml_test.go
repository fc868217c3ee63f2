package strictyaml

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type Embedded struct {
	On bool `json:"on,omitempty"`
}

type sample struct {
	Embedded
	Name   string            `json:"name,omitempty"`
	Count  int8              `json:"count,omitempty"`
	Wait   metav1.Duration   `json:"wait,omitzero"`
	Items  []sample          `json:"items,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	Raw    json.RawMessage   `json:"raw,omitempty"`
}

func TestDecodeReads(t *testing.T) {
	for text, want := range map[string]string{
		"on: true\nwait: 90s\ncount: 3":     `{"on":true,"count":3,"wait":"1m30s"}`,
		"name: no\non: yes":                 `{"on":true,"name":"no"}`,
		"name: 2024-01-02":                  `{"name":"2024-01-02"}`,
		"name:\nitems:":                     `{}`,
		"labels:\n  role:":                  `{"labels":{"role":""}}`,
		"raw: {a: [1, 0.5, x], b: null}":    `{"raw":{"a":[1,0.5,"x"]}}`,
		"items: [&x {name: a}, *x]":         `{"items":[{"name":"a"},{"name":"a"}]}`,
		"---\n# nothing\n---\nname: a\n---": `{"name":"a"}`,
		"{\n\t\"name\": \"a\"\n}":           `{"name":"a"}`,
	} {
		var value sample
		problems, err := Decode([]byte(text), &value)
		if got, _ := json.Marshal(value); err != nil || len(problems) > 0 || string(got) != want {
			t.Errorf("%q gives %s, %v, %v; want %s", text, got, problems, err, want)
		}
	}
}

func TestDecodeReportsProblems(t *testing.T) {
	for text, want := range map[string]string{
		"on: true\nName: a": "2 Name: unknown field; write name",
		"items:\n- x: 1":    "2 items[0].x: unknown field; the fields here are count, items,",
		"name: a\nname: b":  "2 name: already set on line 1",
		"name: 1.10":        "1 name: expected text, found the number 1.10",
		"count: 300":        "1 count: expected a whole number in range",
		"count: '3'":        "1 count: expected a whole number in range, without quotes",
		"on: maybe":         "1 on: expected true or false",
		"wait: 3d":          "1 wait: this text is not a duration",
		"items: secret":     "1 items: expected a list, found this text;",
		"- a":               "1 expected a mapping, found a list",
		"labels: {<<: {}}":  "1 labels.<<: merge keys are not supported",
		"raw: {a: 1, a: 2}": "1 raw.a: already set",
	} {
		problems, err := Decode([]byte(text), new(sample))
		if err != nil || len(problems) != 1 || !strings.HasPrefix(fmt.Sprint(problems[0].Line, " ", problems[0]), want) {
			t.Errorf("%q gives %v, %v; want %q", text, problems, err, want)
		}
	}
}

func TestDecodeRefusesWhatIsNotOneDocument(t *testing.T) {
	bomb := "raw:\n  a0: &a0 [x]\n"
	for i := range 24 {
		bomb += fmt.Sprintf("  a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for text, want := range map[string]string{
		"# nothing":             "it is empty",
		"name: a\n---\nname: b": "a second document",
		"labels:\n\ta: b":       "indent with spaces",
		"raw: &x [*x]":          "aliases are expanded",
		bomb:                    "aliases are expanded",
	} {
		if _, err := Decode([]byte(text), new(sample)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q gives %v; want %q", text, err, want)
		}
	}
}

func TestLines(t *testing.T) {
	got := Lines([]byte("# top\nitems:\n- name: a\n- on: true\n  name: b\n"))
	want := map[string]int{"items": 2, "items[0]": 3, "items[0].name": 3, "items[1]": 4, "items[1].on": 4, "items[1].name": 5}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestASmallFileCannotGrowWithoutLimit(t *testing.T) {
	long, many := strings.Repeat("x", 200_000), func(item string) string { return strings.Repeat(item+",", 50_000) }
	for name, text := range map[string]string{
		"aliases of a long text":  "list: [&a " + long + "," + many("*a") + "]",
		"a long key over a list":  "? " + long + "\n: [" + many("1") + "]",
		"aliases of refused keys": "list: [&a {" + many("k") + "}," + many("*a") + "]",
	} {
		if _, err := Decode([]byte(text), new(map[string]any)); err == nil || !strings.Contains(err.Error(), "once its aliases are expanded") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

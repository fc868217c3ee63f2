package apply

import (
	"strings"
	"testing"
)

// FuzzManifest holds what is accepted, of YAML or JSON, to be accepted again once it is sent as JSON.
func FuzzManifest(f *testing.F) {
	f.Add("# c\n--- # d\napiVersion: v1\nkind: ConfigMap\nmetadata: &m {name: a}\ndata: {<<: *m, b: |\n}\n...\n", false)
	f.Add("apiVersion: v1\nkind: List\nitems:\n"+
		"- {apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, n: 1.5, y: [yes, 0644]}", false)
	f.Add(`{"apiVersion":"v1","kind":"SecretList","items":[{"metadata":{"name":"a"},"data":{"k":"aGk="}}]} {}`, true)
	read := func(text string, parse func(string, []byte) ([]document, []error)) loader {
		l := loader{sources: map[objectKey]string{}}
		l.loadText("FILE", []byte(text), parse)
		return l
	}
	f.Fuzz(func(t *testing.T, text string, isJSON bool) {
		parse := parseYAML
		if isJSON {
			parse = parseJSON
		}
		l := read(text, parse)
		for _, problem := range l.problems {
			if !strings.HasPrefix(problem.Error(), "FILE:") {
				t.Fatalf("no place in: %v", problem)
			}
		}
		if len(l.problems) > 0 {
			return
		}
		for _, object := range l.objects {
			sent, err := object.MarshalJSON()
			again := read(string(sent), parseJSON)
			if err != nil || len(again.problems) > 0 || len(again.objects) != 1 || again.objects[0].GetName() != object.GetName() {
				t.Fatalf("%s reads as %v: %v %v", sent, again.objects, err, again.problems)
			}
		}
	})
}

package apply

import (
	"strings"
	"testing"
)

func TestAValueThatWouldMeanSomethingElseIsRefused(t *testing.T) {
	custom, deployment := manifest("example.com/v1", "Widget", "a"), manifest("apps/v1", "Deployment", "a")
	list := "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, spec: {tls: off}}"
	for text, want := range map[string]string{
		deployment + "spec: {replicas: 010}":              "m.yaml:5: YAML reads 010 as the octal number 8; write 10",
		configMap("a") + "data:\n  on: x":                 "m.yaml:6: YAML reads the key on as true",
		configMap("a") + "data: {1.30: x}":                "YAML reads the key 1.30 as 1.3",
		configMap("a") + "data: {0110: x}":                "YAML reads the key 0110 as 72",
		configMap("a") + "data: {a: !vault hunter2}":      "as a tag",
		custom + "spec: {ports: [0443]}":                  "YAML reads 0443 as the octal number 291",
		custom + "spec: {country: NO}":                    "YAML reads NO as false",
		custom + "spec: {kubernetesVersion: 1.30}":        "YAML reads 1.30 as the number 1.3",
		custom + "spec: {image: {tag: 2.0}}":              "YAML reads 2.0 as the number 2",
		custom + "spec: {defaultMode: &m 0644, size: *m}": "YAML reads 0644 as the octal number 420",
		list: "YAML reads off as false",
	} {
		_, err := Load(files{"m.yaml": text}.save(t))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v; want %q", text, err, want)
		}
	}
}

func TestValuesThatMeanWhatTheyLookLikeAreRead(t *testing.T) {
	pod := manifest("v1", "Pod", "a") + `spec:
  hostNetwork: yes
  containers: [{name: a, resources: {limits: {cpu: 0.50}}}]
  volumes: [{name: a, secret: {defaultMode: 0644, items: [{key: a, path: a, mode: 0400}]}}]
`
	custom := manifest("example.com/v1", "Widget", "a") +
		"spec: {permissions: 0755, ratio: 0.80, version: 1.31, mask: 0xff, size: 1_000, at: 12:30, " +
		"country: 'NO', 8080: a, true: b, c: !!binary aGk=}"
	if objects := (files{"pod.yaml": pod, "custom.yaml": custom}).load(t); len(objects) != 2 {
		t.Errorf("got %v", objects)
	}
}

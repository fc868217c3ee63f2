package config

import (
	"encoding/json"
	"strings"
	"testing"
)

// FuzzClusterFile checks that an accepted cluster is unchanged after it is stored, as asset directories and backups store it.
func FuzzClusterFile(f *testing.F) {
	for _, example := range examples(f) {
		f.Add(example)
	}
	f.Add("apiVersion: bootlet.io/v1alpha1\nkind: Cluster\nextraSANs: [&a x, *a]\nkubelet: {config: {maxPods: 0x10}, seat: {trialPeriod: 1h}}")
	f.Fuzz(func(t *testing.T, text string) {
		path := save(t, text)
		cluster, err := Sources{Host: testHost(), File: path}.Resolve()
		if err != nil {
			if !strings.Contains(err.Error(), path) {
				t.Fatalf("the error does not name the file: %v", err)
			}
			return
		}
		stored, err := json.Marshal(cluster)
		if err != nil {
			t.Fatal(err)
		}
		var read Cluster
		if err := json.Unmarshal(stored, &read); err != nil {
			t.Fatal(err)
		}
		read.Default(Host{})
		if again, _ := json.Marshal(read); string(again) != string(stored) || read.Validate() != nil {
			t.Fatalf("%s comes back as %s: %v", stored, again, read.Validate())
		}
	})
}

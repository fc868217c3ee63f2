package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Each file has ten times the mistakes of the one before, and should take about ten times as long.
func BenchmarkManyMistakes(b *testing.B) {
	var fields strings.Builder
	for i := range 8_000 {
		fmt.Fprintf(&fields, "x%d: 1, ", i)
	}
	for name, text := range map[string]string{
		"3200 names":  "extraSANs: [" + strings.Repeat("1,", 3_200) + "]",
		"32000 names": "extraSANs: [" + strings.Repeat("1,", 32_000) + "]",
		"8000 fields": "kubelet: {config: {" + fields.String() + "}}",
	} {
		b.Run(name, func(b *testing.B) {
			file := filepath.Join(b.TempDir(), "cluster.yaml")
			if err := os.WriteFile(file, []byte(header+text), 0o600); err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				if _, err := (Sources{Host: testHost(), File: file}).Resolve(); err == nil {
					b.Fatal("the file is accepted")
				}
			}
		})
	}
}

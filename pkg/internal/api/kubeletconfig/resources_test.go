package kubeletconfig

import (
	"slices"
	"strings"
	"testing"
)

func TestDiskThresholds(t *testing.T) {
	for name, c := range map[string]struct {
		flag, config string
		hard, soft   int64
	}{
		"no config":         {"", "", 1000, 0},
		"another signal":    {"", `{"evictionHard":{"memory.available":"1Gi"}}`, 1000, 0},
		"a share":           {"", `{"evictionHard":{"nodefs.available":"2.5%"}}`, 250, 0},
		"an amount":         {"", `{"evictionHard":{"nodefs.available":"2Ki"}}`, 2048, 0},
		"switched off":      {"", `{"evictionHard":{"nodefs.available":"100%"}}`, 0, 0},
		"a soft one":        {"", `{"evictionSoft":{"nodefs.available":"30%"}}`, 1000, 3000},
		"a flag overrides":  {"--eviction-hard=memory.available<1Gi,nodefs.available<20%", `{"evictionHard":{"nodefs.available":"1%"}}`, 2000, 0},
		"a repeated flag":   {"--eviction-hard=nodefs.available<20% --eviction-hard=memory.available<1Gi", "", 2000, 0},
		"a soft one's flag": {"--eviction-soft=nodefs.available<5k", "", 1000, 5000},
	} {
		got := DiskThresholds(strings.Fields("--v=2 "+c.flag), []byte(c.config), "nodefs.available", 10_000)
		if !slices.Equal(got, []int64{c.hard, c.soft}) {
			t.Errorf("%s: got %d", name, got)
		}
	}
}

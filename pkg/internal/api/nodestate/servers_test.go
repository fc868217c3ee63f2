package nodestate

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestParseServers(t *testing.T) {
	for text, want := range map[string]string{
		`["10.0.0.2", "FD00:0::1", "::ffff:10.0.0.2"]`: "10.0.0.2 fd00::1",

		``: "", `[]`: "", `null`: "", `{}`: "", `["10.0.0.2"`: "", `["10.0.0.2", "cp-1"]`: "",
		`["10.0.0.2:6443"]`: "", `["0.0.0.0"]`: "", `["fe80::1%eth0"]`: "",
	} {
		got, err := ParseServers(&corev1.ConfigMap{Data: map[string]string{ServersKey: text}})
		if strings.Join(got, " ") != want || (err != nil) != (want == "") {
			t.Errorf("%s gives %v, %v", text, got, err)
		}
	}
	if _, err := ParseServers(nil); err == nil {
		t.Error("a missing ConfigMap counts as a list")
	}
}

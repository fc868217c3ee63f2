package extraargs

import (
	"strings"
	"testing"
)

func TestControllersTurnedOff(t *testing.T) {
	const usual = "--allocate-node-cidrs=true --controllers=*,token-cleaner-controller"
	for _, c := range []struct{ before, after, want string }{
		{usual, usual + " --v=2", ""},
		{usual, usual + " --controllers=-endpointslice", "endpointslice-controller"},
		{usual, usual + " --controllers=-endpointslice-controller,-podgc", "endpointslice-controller pod-garbage-collector-controller"},
		{usual, usual + " --controllers=-ttl,-endpoint", ""},
		{usual, usual + " --enable-garbage-collector=false", "garbage-collector-controller"},
		{usual, usual + " --enable-garbage-collector", ""},
		{usual, usual + " --allocate-node-cidrs=false", "node-ipam-controller"},
		{usual, "--allocate-node-cidrs", ""},
		{usual + " --controllers=-job", usual + " --controllers=-job-controller", ""},
		{usual + " --controllers=-job", usual, ""},
		{"--controllers=job,cronjob", "--controllers=job", "cronjob-controller"},
		// The controller manager goes by the first item that names a controller.
		{"", "--controllers=*,job,-job", ""},
	} {
		if got := strings.Join(ControllersTurnedOff(strings.Fields(c.before), strings.Fields(c.after)), " "); got != c.want {
			t.Errorf("from %q to %q: got %q, want %q", c.before, c.after, got, c.want)
		}
	}
}

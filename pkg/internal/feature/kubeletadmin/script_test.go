package kubeletadmin

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
)

// scripted takes a step of the cluster's script as each reading begins.
type scripted struct {
	kubernetes.Interface
	cluster *cluster
}

func (s scripted) Discovery() discovery.DiscoveryInterfaces {
	if script := s.cluster.script; len(script) > 0 {
		s.cluster.script = script[1:]
		script[0]()
	}
	return s.Interface.Discovery()
}

// play runs a command that must last until the last of the steps, which begin after its first reading.
func (c *cluster) play(command func() error, steps ...func()) error {
	c.t.Helper()
	c.script = append([]func(){func() {}}, steps...)
	err := command()
	if len(c.script) > 0 {
		c.t.Errorf("the command ended %d steps early, with %v\n%s", len(c.script), err, &c.log)
	}
	return err
}

func expectText(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Errorf("%q is missing from:\n%v", part, got)
		}
	}
}

func expectNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

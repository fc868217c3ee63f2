package containerd

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
)

// runcRoot holds runc's state of the kubelet's containers.
const runcRoot = RunDir + "/runc/k8s.io"

// CheckRunc fails if a prepared build's runc cannot read a container that the present one can. That cannot wait for the trial:
// a containerd that starts with such a runc loses the running containers, and going back does not return them.
func (i Installation) CheckRunc(ctx context.Context, build string) error {
	runc := func(dir string, args ...string) ([]byte, error) {
		return exec.CommandContext(ctx, i.Path(dir, "bin/runc"), append([]string{"--root", i.Path(runcRoot)}, args...)...).CombinedOutput()
	}
	listed, err := runc(currentLink, "list", "--quiet")
	if err != nil {
		return ctx.Err() // a runc that is broken already may be replaced
	}
	for id := range strings.FieldsSeq(string(listed)) {
		for _, args := range [][]string{{"state", id}, {"ps", "--format", "json", id}} {
			output, err := runc(buildsDir+"/"+build, args...)
			if err == nil {
				continue
			}
			// The container may have ended meanwhile.
			if _, presentErr := runc(currentLink, args...); presentErr == nil {
				return fmt.Errorf("its runc cannot read the running containers: %w: %.200s", err, output)
			}
		}
	}
	return ctx.Err()
}

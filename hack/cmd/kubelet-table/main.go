// Command kubelet-table prints the config fields and flags of each supported kubelet, from its source. It compiles none of that.
//
//	go run ./hack/cmd/kubelet-table >options.txt && mv options.txt pkg/internal/kubeletconf/
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/supported"
)

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	minors, overrides := map[string][]string{}, map[string]string{}
	for _, release := range supported.Releases() {
		source, err := download(ctx, release.Patch)
		if err != nil {
			return err
		}
		fields, err := source.fields()
		if err != nil {
			return err
		}
		flags, err := source.flags()
		if err != nil {
			return err
		}
		for _, field := range fields {
			minors[field] = append(minors[field], release.Minor)
		}
		for flag, goPath := range flags {
			minors["--"+flag], overrides["--"+flag] = append(minors["--"+flag], release.Minor), fields[goPath]
		}
	}
	fmt.Println("# Written by hack/cmd/kubelet-table. Each line has a flag or field, the minors that have it, and the field that a flag overrides.")
	for _, name := range slices.Sorted(maps.Keys(minors)) {
		fmt.Println(strings.TrimSpace(name + " " + strings.Join(minors[name], ",") + " " + overrides[name]))
	}
	return nil
}

// source names the directories of one release's modules.
type source struct{ kubernetes, kubelet, componentBase string }

func download(ctx context.Context, version string) (s source, err error) {
	staging := "@v0" + strings.TrimPrefix(version, "1")
	for module, dir := range map[string]*string{
		"k8s.io/kubernetes@v" + version: &s.kubernetes, "k8s.io/kubelet" + staging: &s.kubelet, "k8s.io/component-base" + staging: &s.componentBase,
	} {
		cmd := exec.CommandContext(ctx, "go", "mod", "download", "-json", module)
		// Outside bootlet's module, its go.sum stays as it is.
		cmd.Dir, cmd.Stderr = os.TempDir(), os.Stderr
		out, err := cmd.Output()
		var answer struct{ Dir string }
		if err == nil {
			err = json.Unmarshal(out, &answer)
		}
		if err != nil {
			return s, fmt.Errorf("download %s: %w: %s", module, err, out)
		}
		*dir = answer.Dir
	}
	return s, nil
}

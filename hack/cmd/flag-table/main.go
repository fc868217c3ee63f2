// Command flag-table prints assets/flags.txt. It reads the source of each supported release, and compiles none of it.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/assets"
)

const header = `# What the control plane's programs accept, by Kubernetes minor. "make flag-table" writes this file from their source.
# Columns: a program or a kind of name; the name; a flag's type; the first and the last minor that have it.
`

// release is a row of assets/versions.yaml.
type release struct{ Minor, Etcd string }

// entry is a flag of a program, or a name that a flag takes.
type entry struct{ group, name, valueType string }

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "flag-table:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer) error {
	var table struct{ Minors []release }
	text, err := assets.Read("versions.yaml")
	if err := errors.Join(err, yaml.Unmarshal(text, &table)); err != nil {
		return err
	}
	minors := map[entry][]string{}
	for _, r := range table.Minors {
		entries, err := entriesOf(ctx, r)
		if err != nil {
			return fmt.Errorf("release %s: %w", r.Minor, err)
		}
		for e := range entries {
			minors[e] = append(minors[e], r.Minor)
		}
	}
	lines := []string{header}
	for _, e := range slices.SortedFunc(maps.Keys(minors), compareEntries) {
		lines = append(lines, fmt.Sprintf("%s\t%s\t%s\t%s\t%s\n", e.group, e.name, e.valueType, minors[e][0], minors[e][len(minors[e])-1]))
	}
	columns := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	_, err = io.WriteString(columns, strings.Join(lines, ""))
	return errors.Join(err, columns.Flush())
}

func compareEntries(a, b entry) int {
	return cmp.Or(cmp.Compare(a.group, b.group), cmp.Compare(a.name, b.name), cmp.Compare(a.valueType, b.valueType))
}

func entriesOf(ctx context.Context, r release) (map[entry]bool, error) {
	src, err := download(ctx, r)
	if err != nil {
		return nil, err
	}
	entries := map[entry]bool{}
	for program, function := range map[string][2]string{
		"kube-apiserver":          {"k8s.io/kubernetes/cmd/kube-apiserver/app", "NewAPIServerCommand"},
		"kube-controller-manager": {"k8s.io/kubernetes/cmd/kube-controller-manager/app", "NewControllerManagerCommand"},
		"kube-scheduler":          {"k8s.io/kubernetes/cmd/kube-scheduler/app", "NewSchedulerCommand"},
		"etcd":                    {"go.etcd.io/etcd/server/v3/etcdmain", "newConfig"},
	} {
		flags := src.flagsFrom(src.lookup(function[0], function[1]))
		if len(flags) == 0 {
			return nil, fmt.Errorf("%s.%s defines no flag: find where %s defines them now", function[0], function[1], program)
		}
		for name, valueType := range flags {
			entries[entry{program, name, valueType}] = true
		}
	}
	for group, names := range map[string][]string{"feature-gate": src.featureGates(), "admission-plugin": src.admissionPlugins()} {
		if len(names) == 0 {
			return nil, fmt.Errorf("found no %s: find where they are listed now", group)
		}
		for _, name := range names {
			entries[entry{group, name, "-"}] = true
		}
	}
	return entries, errors.Join(src.problems...)
}

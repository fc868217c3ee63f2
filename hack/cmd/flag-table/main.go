// Command flag-table writes assets/flags.txt and assets/kubelet-options.txt.
// It reads the source of each supported release, and compiles none of it.
package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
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

// flagTable lists the minors that have each entry, oldest first.
type flagTable map[entry][]string

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "flag-table:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	var versions struct{ Minors []release }
	text, err := assets.Read("versions.yaml")
	if err := errors.Join(err, yaml.Unmarshal(text, &versions)); err != nil {
		return err
	}
	flags, kubelet := flagTable{}, kubeletTable{}
	for _, r := range versions.Minors {
		src, err := download(ctx, r)
		if err == nil {
			err = errors.Join(flags.add(src, r.Minor), kubelet.add(src, r.Minor))
		}
		if err != nil {
			return fmt.Errorf("release %s: %w", r.Minor, err)
		}
	}
	return errors.Join(
		os.WriteFile("assets/flags.txt", flags.text(), 0o644),
		os.WriteFile("assets/kubelet-options.txt", kubelet.text(), 0o644),
	)
}

func (t flagTable) text() []byte {
	text := bytes.NewBufferString(header)
	columns := tabwriter.NewWriter(text, 0, 0, 1, ' ', 0)
	for _, e := range slices.SortedFunc(maps.Keys(t), compareEntries) {
		_, _ = fmt.Fprintf(columns, "%s\t%s\t%s\t%s\t%s\n", e.group, e.name, e.valueType, t[e][0], t[e][len(t[e])-1])
	}
	_ = columns.Flush() // a buffer takes every write
	return text.Bytes()
}

func compareEntries(a, b entry) int {
	return cmp.Or(cmp.Compare(a.group, b.group), cmp.Compare(a.name, b.name), cmp.Compare(a.valueType, b.valueType))
}

func (t flagTable) add(src *source, minor string) error {
	note := func(e entry) { t[e] = append(t[e], minor) }
	for program, function := range map[string][2]string{
		"kube-apiserver":          {"k8s.io/kubernetes/cmd/kube-apiserver/app", "NewAPIServerCommand"},
		"kube-controller-manager": {"k8s.io/kubernetes/cmd/kube-controller-manager/app", "NewControllerManagerCommand"},
		"kube-scheduler":          {"k8s.io/kubernetes/cmd/kube-scheduler/app", "NewSchedulerCommand"},
		"etcd":                    {"go.etcd.io/etcd/server/v3/etcdmain", "newConfig"},
	} {
		flags := src.flagsFrom(src.lookup(function[0], function[1]))
		if len(flags) == 0 {
			return fmt.Errorf("%s.%s defines no flag: find where %s defines them now", function[0], function[1], program)
		}
		for name, valueType := range flags {
			note(entry{program, name, valueType})
		}
	}
	// etcd defines this one through an interface.
	note(entry{"etcd", "feature-gates", "other"})
	for group, names := range map[string][]string{"feature-gate": src.featureGates(), "admission-plugin": src.admissionPlugins()} {
		if len(names) == 0 {
			return fmt.Errorf("found no %s: find where they are listed now", group)
		}
		for _, name := range names {
			note(entry{group, name, "-"})
		}
	}
	return errors.Join(src.problems...)
}

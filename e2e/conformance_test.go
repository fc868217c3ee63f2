//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

const (
	// conformanceBatch is how many tests run before their results are recorded.
	conformanceBatch     = 140
	conformanceProcesses = 5
)

// conformanceTest is one of upstream's tests, as Ginkgo's report has it.
type conformanceTest struct {
	ContainerHierarchyTexts           []string
	LeafNodeText, LeafNodeType, State string
	Failure                           struct{ Message string }
}

func (c conformanceTest) name() string {
	return strings.Join(append(c.ContainerHierarchyTexts, c.LeafNodeText), " ")
}

// conformanceRun runs upstream's tests against a cluster. It records each pass in a directory, so that a later run skips it.
type conformanceRun struct {
	framework.Fleet
	dir string
}

func newConformanceRun(t *testing.T) conformanceRun {
	t.Helper()
	dir, err := filepath.Abs(filepath.Join(framework.BinDir, "conformance", t.Name()))
	framework.Must(t, cmp.Or(err, os.MkdirAll(dir, 0o700)))
	cp := framework.NewWatchedNode(t)
	// Some tests fill the nodes with pods at once, which would overload a small machine.
	cp.Sh(t, "bootlet up --kubelet-arg=--max-pods=30 --scheduler-arg=--kube-api-qps=3 --scheduler-arg=--kube-api-burst=5")
	r := conformanceRun{framework.FleetOf(cp, cp.AddNode(t)), dir}
	framework.Must(t, os.WriteFile(filepath.Join(dir, "kubeconfig"), []byte(cp.Sh(t, "cat "+lab.AdminKubeconfig)), 0o600))
	return r
}

// ginkgo runs the tests that focus matches, in the lab's network, and returns those that it has not skipped.
func (r conformanceRun) ginkgo(t *testing.T, focus string, flags ...string) []conformanceTest {
	t.Helper()
	parts, report := filepath.Join(r.dir, "../../parts"), filepath.Join(r.dir, "report.json")
	log, err := os.CreateTemp(r.dir, time.Now().Format("150405-*.log"))
	framework.Must(t, cmp.Or(err, os.RemoveAll(report)))
	defer func() { _ = log.Close() }()
	cmd := r.Lab.NetworkCommand(t.Context(), slices.Concat(
		[]string{parts + "/conformance/ginkgo", "--no-color", "--silence-skips", "--timeout=2h", "--focus", focus}, flags,
		[]string{"--output-dir", r.dir, "--json-report", filepath.Base(report), parts + "/conformance/e2e.test", "--"},
		[]string{"--kubeconfig", r.dir + "/kubeconfig", "--kubectl-path", parts + "/kubernetes-" + lab.DefaultVersion() + "/kubectl"},
		[]string{"--provider=skeleton", "--disable-log-dump", "--report-complete-ginkgo"},
		// Upstream would first wait until every pod of kube-system is Ready, which a kubelet on trial is not.
		[]string{"--minStartupPods=-1", "--system-daemonsets-startup-timeout=1s"})...)
	cmd.Stdout, cmd.Stderr, cmd.Env = log, log, append(os.Environ(), "NO_PROXY=*", "no_proxy=*")
	_ = cmd.Run() // the report has each failure
	var suites []struct{ SpecReports []conformanceTest }
	text, err := os.ReadFile(report)
	if err := cmp.Or(err, json.Unmarshal(text, &suites)); err != nil || len(suites) != 1 {
		t.Fatalf("Ginkgo has left no report (%v): see %s", err, log.Name())
	}
	return slices.DeleteFunc(suites[0].SpecReports, func(c conformanceTest) bool { return c.LeafNodeType != "It" || c.State == "skipped" })
}

// expectAllPass runs each test that focus matches and that has not passed before. A test that a limit of the lab stops runs too.
func (r conformanceRun) expectAllPass(t *testing.T, focus string) {
	t.Helper()
	var limits map[string]map[string]string
	framework.Must(t, yaml.UnmarshalStrict([]byte(framework.Fixture(t, "conformance-limits.yaml")), &limits))
	record := filepath.Join(r.dir, "passed")
	text, _ := os.ReadFile(record) // the first run has none
	passed := sets.New(strings.Split(string(text), "\n")...)
	var all []string
	for _, test := range r.ginkgo(t, focus, "--dry-run") {
		all = append(all, test.name())
	}
	// Tests that must run alone come last, so that the other batches are parallel throughout.
	slices.Sort(all)
	slices.SortStableFunc(all, func(a, b string) int { return strings.Count(a, "[Serial]") - strings.Count(b, "[Serial]") })
	for batch := range slices.Chunk(slices.DeleteFunc(slices.Clone(all), passed.Has), conformanceBatch) {
		var patterns []string
		for _, name := range batch {
			patterns = append(patterns, regexp.QuoteMeta(name))
		}
		for _, test := range r.ginkgo(t, strings.Join(patterns, "|"), fmt.Sprint("--procs=", conformanceProcesses)) {
			if test.State == "passed" {
				passed.Insert(test.name())
			} else {
				t.Logf("%s: %s\n%.600s", test.State, test.name(), test.Failure.Message)
			}
		}
		framework.Must(t, os.WriteFile(record, []byte(strings.Join(sets.List(passed), "\n")), 0o600))
		t.Logf("%d of %d have passed", passed.Intersection(sets.New(all...)).Len(), len(all))
	}
	for _, name := range slices.DeleteFunc(slices.Clone(all), passed.Has) {
		if limit := limits[t.Name()][name]; limit != "" {
			t.Logf("stopped by the lab: %s: %s", name, limit)
		} else {
			t.Errorf("has not passed: %s", name)
		}
	}
	if len(all) == 0 {
		t.Errorf("no test matches %s", focus)
	}
}

func TestConformance(t *testing.T) {
	r := newConformanceRun(t)
	r.expectAllPass(t, `\[Conformance\]`)
	r.WaitHealthy(t)
}

// TestConformanceDuringRollouts runs the node and network tests while one kubelet after another is rolled out.
func TestConformanceDuringRollouts(t *testing.T) {
	r := newConformanceRun(t)
	testsRun, stop := context.WithCancel(t.Context())
	var rollouts sync.WaitGroup
	rollouts.Go(func() {
		done := 0
		for ; testsRun.Err() == nil; done++ {
			flag := fmt.Sprintf("--image-gc-low-threshold=%d", 60+done%20)
			if _, err := r.Try(t, framework.SetKubeletArg(flag)+"; "+framework.KubeletCommand("status --wait")); err != nil {
				t.Error(err)
				break
			}
		}
		t.Logf("%d kubelet rollouts have finished on both nodes", done)
	})
	defer rollouts.Wait()
	defer stop()
	r.expectAllPass(t, `\[sig-(node|network)\].*\[Conformance\]`)
}

package apply

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

// files holds the text of each file by its path in a directory.
type files map[string]string

func (f files) save(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func (f files) load(t *testing.T) []Object {
	t.Helper()
	objects, err := Load(f.save(t))
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func manifest(apiVersion, kind, name string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata:\n  name: %s\n", apiVersion, kind, name)
}

func configMap(name string) string { return manifest("v1", "ConfigMap", name) }

func TestFilesAsPeopleSaveThemGiveTheSameObjects(t *testing.T) {
	a, b := configMap("a")+"data:\n  text: |\n    é\n    ---\n", configMap("b")
	const (
		dataOfA   = `"data": {"text": "é\n---\n"}`
		jsonA     = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, ` + dataOfA + `}`
		jsonB     = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}`
		typedList = `{"apiVersion": "v1", "kind": "ConfigMapList", "items": [{"metadata": {"name": "a"}, ` + dataOfA + `}, ` + jsonB + `]}`
	)
	clean := a + "---\n" + b
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	powerShell, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+crlf)))
	want := files{"m.yaml": clean}.load(t)
	if len(want) != 2 {
		t.Fatalf("the clean file gives %v", want)
	}
	for name, f := range map[string]files{
		"a comment after ---":     {"m.yaml": "--- # a\n" + a + "--- # b\n" + b},
		"comments-only documents": {"m.yaml": "# top\n---\n---\n" + a + "---\n# none\n\n---  \n" + b + "---\n# end"},
		"an empty file":           {"e.yaml": "", "e.json": "\n", "m.yaml": clean},
		"directive and end mark":  {"m.yaml": "%YAML 1.2\n---\n" + a + "...\n" + b + "...\n"},
		"CRLF":                    {"m.yaml": crlf},
		"byte order mark":         {"m.yaml": "\ufeff" + clean},
		"marked files, joined":    {"m.yaml": "\ufeff" + a + "\ufeff---\n" + b},
		"UTF-16":                  {"m.yaml": string(powerShell)},
		"other names and folders": {"a.YML": a, "sub dir/b.yaml": b},
		"editors' leavings":       {"m.yaml": clean, "m.yaml~": a, ".#m.yaml": "?", "._m.yaml": "\x00", "README.md": "?"},
		"JSON in a row":           {"m.json": jsonA + "\n" + jsonB},
		"JSON named as YAML":      {"m.yaml": jsonA + "\n--- " + jsonB},
		"a typed list":            {"m.json": typedList},
		"a List from kubectl get": {"m.yaml": "apiVersion: v1\nitems:\n- " + jsonA + `
- apiVersion: v1
  kind: ConfigMap
  metadata:
    creationTimestamp: "2025-01-01T00:00:00Z"
    name: b
    resourceVersion: "77"
    uid: 0b6c2f0e-0000-4000-8000-000000000000
kind: List
metadata:
  resourceVersion: ""
`},
	} {
		t.Run(name, func(t *testing.T) {
			got := f.load(t)
			if !slices.EqualFunc(got, want, func(a, b Object) bool { return reflect.DeepEqual(a.Object, b.Object) }) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}

// expectMistakes checks that each line of Load's error, without the directory, begins as wanted.
func expectMistakes(t *testing.T, dir string, want ...string) {
	t.Helper()
	objects, err := Load(dir)
	if err == nil || objects != nil {
		t.Fatalf("accepted; want %q", want)
	}
	got := strings.ReplaceAll(err.Error(), dir+"/", "")
	if !slices.EqualFunc(strings.Split(got, "\n"), want, strings.HasPrefix) || strings.Contains(got, "hunter2") {
		t.Errorf("got\n%s\nwant\n%s", got, strings.Join(want, "\n"))
	}
}

func TestAMistakeIsRefusedWithItsFileAndPlace(t *testing.T) {
	bomb := configMap("a") + "x0: &x0 [text]\n"
	for i := range 30 {
		bomb += fmt.Sprintf("x%d: &x%[1]d [*x%d, *x%[2]d]\n", i+1, i)
	}
	wideBomb := configMap("a") + "x: &x " + strings.Repeat("x", 1<<20) + "\nz: [" + strings.Repeat("*x, ", 10_000) + "]"
	// Each text begins at line 6 of its file.
	for name, c := range map[string]struct{ text, want string }{
		"unknown field":  {configMap("a") + "date: {}", `6: ConfigMap a: unknown field "date"`},
		"wrong type":     {configMap("a") + "data: {port: 80}", "6: ConfigMap a: data has the wrong type (number): write text, in quotes"},
		"no name":        {"apiVersion: v1\nkind: Secret", "6: Secret: metadata.name is missing"},
		"a path as name": {configMap("../a"), "6: ConfigMap ../a: metadata.name may not contain '/'"},
		"bad namespace":  {configMap("a") + "  namespace: My_NS", "6: ConfigMap My_NS/a: metadata.namespace is not valid"},
		"lower-case kind": {manifest("v1", "configmap", "a"),
			"6: configmap a: apiVersion v1 has no kind configmap: use apiVersion v1 and kind ConfigMap"},
		"removed version": {manifest("batch/v1beta1", "CronJob", "a"),
			"6: CronJob a: apiVersion batch/v1beta1 has no kind CronJob: use apiVersion batch/v1 "},
		"mistyped group": {manifest("app/v1", "Deployment", "a"),
			"6: Deployment a: apiVersion app/v1 has no kind Deployment: use apiVersion apps/v1 "},
		"custom's metadata": {manifest("example.com/v1", "Widget", "a") + "  label: {}", `6: Widget a: unknown field "metadata.label"`},
		"not base64":        {manifest("v1", "Secret", "a") + "data: {key: hunter2!}", "6: Secret a: a value that must be base64"},
		"a star":            {manifest("v1", "Secret", "a") + "stringData: {key: *hunter2}", "6: not valid YAML: a value begins with *"},
		"a tab":             {configMap("a") + "data:\n\tkey: value", "11: not valid YAML: it is indented with a tab"},
		"a Markdown fence":  {configMap("a") + "```", "10: not valid YAML: this line is a Markdown fence"},
		"a no-break space":  {"apiVersion:\u00a0v1\nkind: Secret", "6: not valid YAML: it has a no-break space"},
		"a key twice":       {configMap("a") + "  name: b", `10: key "name" is already set at line 9`},
		"a template":        {configMap("{{ .Name }}"), "9: a key must be text"},
		"uneven indent":     {"  kind: ConfigMap\napiVersion: v1", "6: more text follows"},
		"prose":             {"404 not found", "6: this is not a Kubernetes object"},
		"a List's item":     {"kind: List\nitems: [{kind: Secret, apiVersion: v1}]", "6 (item 1): Secret: metadata.name is missing"},
		"a List of nothing": {"kind: List\nitem: []", "6: List: put its objects in a list named items"},
		"a duplicate":       {configMap("first") + "  namespace: default", "6: ConfigMap default/first: it is also defined at m.yaml:1"},
		"text after ---":    {configMap("a") + "--- hunter2", "6: text follows --- or ..."},
		"a long line":       {configMap("a") + "x: " + strings.Repeat("y", 4096-len("x: ")), `6: ConfigMap a: unknown field "x"`},
		"wide aliases":      {wideBomb, "6: its aliases expand past the limit"},
		"endless aliases":   {bomb, "6: its aliases expand past the limit"},
		"a large object": {configMap("a") + "data: {key: " + strings.Repeat("x", maxObjectBytes) + "}",
			"6: ConfigMap a: it is larger than the API's limit of 3 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			expectMistakes(t, files{"m.yaml": configMap("first") + "---\n" + c.text}.save(t), "m.yaml:"+c.want)
		})
	}
}

func TestAllMistakesAreReportedAtOnce(t *testing.T) {
	dir := files{
		"a.yaml": "a: \"\n---\n" + configMap("a") + "x: 1\n",
		"b.json": "{\n\"kind\": \"Secret\",\n}",
		"c.yaml": configMap("a"),
		"d.yaml": strings.Repeat("#", maxFileBytes+1),
	}.save(t)
	for link, target := range map[string]string{"e.yaml": "absent", "f": "."} {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			t.Fatal(err)
		}
	}
	expectMistakes(t, dir,
		"a.yaml:2: not valid YAML", `a.yaml:3: ConfigMap a: unknown field "x"`, "b.json:3: not valid JSON",
		"c.yaml:1: ConfigMap a: it is also defined at a.yaml:3", "d.yaml is larger than the limit of 16 MiB",
		"open e.yaml: no such file", "f links to a directory that holds it")
}

func TestNamesakesAreNotDuplicates(t *testing.T) {
	f := files{"a.yaml": configMap("a"), "b.yaml": configMap("a") + "  namespace: b", "c.yaml": manifest("example.com/v1", "AllowList", "a")}
	if got := f.load(t); len(got) != len(f) {
		t.Errorf("got %v", got)
	}
}

func TestAKeyMayOverrideAMergedOne(t *testing.T) {
	objects := files{"m.yaml": configMap("a") + "  labels: &labels {a: b, c: d}\n  annotations: {<<: *labels, c: e}"}.load(t)
	if got := objects[0].GetAnnotations(); got["a"] != "b" || got["c"] != "e" {
		t.Errorf("got %v", got)
	}
}

package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"reflect"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

const referenceHead = `# The Cluster file's fields

Generated from the code by ~make docs~. [Configuration](configuration.md) says how the file is used, and the
[command reference](cli.md#bootlet-up) which flags set the same.

| Field | Type | Default | Meaning |
|---|---|---|---|
`

type reference struct {
	t        *testing.T
	comments map[string]string
	page     strings.Builder
}

func TestReference(t *testing.T) {
	r := &reference{t: t, comments: fieldComments(t)}
	var c Cluster
	c.Default(testHost())
	c.Node = Node{Name: "<host name>", Addresses: []string{"<that of the default route>"}}
	c.Profile = Standard
	c.Backups = c.Backups.Schedule()
	r.fields("", reflect.ValueOf(c))
	testutil.Golden(t, "../../../../docs/config-reference.md", strings.ReplaceAll(referenceHead, "~", "`")+r.page.String())
}

// fieldComments are by Type.Field, without the field's name.
func fieldComments(t *testing.T) map[string]string {
	var nodes []ast.Node
	for _, name := range []string{"types.go", "runtime.go", "profile.go"} {
		source, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		nodes = slices.AppendSeq(nodes, ast.Preorder(source))
	}
	comments, owner := map[string]string{}, ""
	for _, node := range nodes {
		if spec, ok := node.(*ast.TypeSpec); ok {
			owner = spec.Name.Name
		} else if field, ok := node.(*ast.Field); ok && field.Doc != nil {
			words := strings.Fields(field.Doc.Text())[1:]
			if words[0] == "is" || words[0] == "are" {
				words = words[1:]
			}
			text := strings.Join(words, " ")
			comments[owner+"."+field.Names[0].Name] = strings.ToUpper(text[:1]) + text[1:]
		}
	}
	return comments
}

func (r *reference) fields(prefix string, object reflect.Value) {
	for field, value := range object.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		inner, suffix := value, "."
		if kind := value.Kind(); kind == reflect.Pointer || kind == reflect.Slice {
			inner, suffix = reflect.Zero(field.Type.Elem()), map[reflect.Kind]string{reflect.Pointer: ".", reflect.Slice: "[]."}[kind]
		}
		nested := inner.Kind() == reflect.Struct && inner.Type().PkgPath() == object.Type().PkgPath()
		if comment := r.comments[object.Type().Name()+"."+field.Name]; comment != "" {
			kind, byDefault := describe(value)
			fmt.Fprintf(&r.page, "| `%s` | %s | %s | %s |\n", prefix+name, kind, byDefault, comment)
		} else if !nested {
			r.t.Errorf("%s has no comment", prefix+name)
		}
		if field.Anonymous {
			r.fields(prefix, inner)
		} else if nested {
			r.fields(prefix+name+suffix, inner)
		}
	}
}

func describe(value reflect.Value) (kind, byDefault string) {
	shown := fmt.Sprint(value)
	switch typed := value.Interface().(type) {
	case metav1.Duration:
		kind, shown = "duration", strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(typed.Duration.String())
	case json.RawMessage:
		kind = "mapping"
	default:
		kinds := map[reflect.Kind]string{reflect.String: "text", reflect.Bool: "boolean", reflect.Int: "number", reflect.Slice: "list"}
		kind = cmp.Or(kinds[value.Kind()], "mapping")
	}
	if value.IsZero() {
		return kind, ""
	}
	return kind, "`" + shown + "`"
}

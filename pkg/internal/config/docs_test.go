package config

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

func manual(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("../../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheManualsExamplesAreValid(t *testing.T) {
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(manual(t), -1)
	if len(examples) == 0 {
		t.Fatal("the manual has no example")
	}
	for _, example := range examples {
		mustResolve(t, Sources{Host: testHost(), File: save(t, example[1])})
	}
}

func TestTheManualNamesEveryField(t *testing.T) {
	text := manual(t)
	var visit func(reflect.Type)
	visit = func(typ reflect.Type) {
		if kind := typ.Kind(); kind == reflect.Pointer || kind == reflect.Slice {
			typ = typ.Elem()
		}
		if typ.PkgPath() != reflect.TypeFor[Cluster]().PkgPath() || typ.Kind() != reflect.Struct {
			return
		}
		for field := range typ.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name != "" && !regexp.MustCompile("[`.]"+name+"[`.]").MatchString(text) {
				t.Errorf("the manual lacks %s of %s", name, typ.Name())
			}
			visit(field.Type)
		}
	}
	visit(reflect.TypeFor[Cluster]())
}

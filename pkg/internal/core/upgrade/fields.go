package upgrade

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
)

// field is one setting of a Cluster, by its path in the file.
type field struct {
	path  string
	value reflect.Value
}

// fieldsOf lists a Cluster's settings, always in the same order. Setting a field's value changes the Cluster.
func fieldsOf(cluster *config.Cluster) []field { return fieldsIn("", reflect.ValueOf(cluster).Elem()) }

// fieldsIn lists the settings in value, which is at that path. It descends only into the structs of package config.
func fieldsIn(path string, value reflect.Value) []field {
	if value.Kind() != reflect.Struct || value.Type().PkgPath() != reflect.TypeFor[config.Cluster]().PkgPath() {
		return []field{{path, value}}
	}
	var fields []field
	for i := range value.NumField() {
		name, _, _ := strings.Cut(value.Type().Field(i).Tag.Get("json"), ",")
		fields = append(fields, fieldsIn(strings.Trim(path+"."+name, "."), value.Field(i))...)
	}
	return fields
}

// jsonValue returns the value as decoded JSON, so that spacing and key order do not affect comparisons. An empty value gives nil.
func (f field) jsonValue() any {
	if f.value.IsZero() {
		return nil
	}
	var value any
	data, _ := json.Marshal(f.value.Interface()) // a Cluster is made of JSON
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil || isEmpty(value) {
		return nil
	}
	return value
}

// isEmpty reports whether value is a JSON list or object with nothing in it.
func isEmpty(value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) == 0
	case object:
		return len(value) == 0
	}
	return false
}

// object is a decoded JSON object.
type object = map[string]any

func same(a, b any) bool { return reflect.DeepEqual(a, b) }

// as returns value as a T, or the zero T if it is absent or of another type.
func as[T any](value any) T {
	typed, _ := value.(T)
	return typed
}

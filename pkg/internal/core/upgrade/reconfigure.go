package upgrade

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

// Reconfigure returns the defaulted and valid settings that a Cluster file, as JSON, asks of a running cluster.
// The error names every field that is wrong or cannot change.
func Reconfigure(current config.Cluster, file json.RawMessage) (config.Cluster, error) {
	if len(file) > config.MaxSize {
		return config.Cluster{}, fmt.Errorf("the Cluster file is larger than the limit of %d MiB", config.MaxSize>>20)
	}
	var wanted config.Cluster
	mistakes, err := strictyaml.Decode(file, &wanted)
	if err != nil {
		return config.Cluster{}, fmt.Errorf("the Cluster file: %w", err)
	}
	// Defaulting writes into lists, and the result shares none with the caller's.
	if current, err = copyOf(current); err != nil {
		return config.Cluster{}, err
	}
	current.Default(config.Host{})
	present, asked := fieldsOf(&current), fieldsOf(&wanted)
	named := strictyaml.Lines(file)
	for i, f := range asked {
		isCleared := keptUnlessNamed(f.path) && named[f.path] > 0 || wanted.Complete && (keptUnlessNamed(f.path) || f.path == "admission")
		if f.jsonValue() != nil || isCleared {
			continue
		}
		if keptWhenAbsent(f.path) {
			f.value.Set(present[i].value)
		}
	}
	wanted.Default(config.Host{})

	var problems []error
	for _, mistake := range mistakes {
		problems = append(problems, mistake)
	}
	for i, f := range asked {
		// A value that could not be read is not reported twice.
		unread := slices.ContainsFunc(mistakes, func(p strictyaml.Problem) bool { return pathsOverlap(p.Path, f.path) })
		if !unread && slices.Contains(changeableSettings(), f.path) {
			continue
		}
		if !unread && !same(f.jsonValue(), present[i].jsonValue()) {
			problems = append(problems, fixedSettingError(present[i]))
		}
		f.value.Set(present[i].value)
	}
	if err := errors.Join(append(problems, wanted.Validate())...); err != nil {
		return config.Cluster{}, err
	}
	return wanted, nil
}

// FileFor returns what Reconfigure takes, for a Cluster file that has been read and that names those fields.
func FileFor(cluster config.Cluster, named func(path string) bool) (json.RawMessage, error) {
	var file object
	data, err := json.Marshal(cluster)
	if err == nil {
		err = utiljson.Unmarshal(data, &file)
	}
	for _, f := range fieldsOf(&cluster) {
		if err != nil || !keptUnlessNamed(f.path) || !named(f.path) || f.jsonValue() != nil {
			continue
		}
		// JSON has left out this value, which is false or empty.
		empty := map[reflect.Kind]any{reflect.Bool: false, reflect.String: "", reflect.Slice: []any{}}[f.value.Kind()]
		err = unstructured.SetNestedField(file, empty, strings.Split(f.path, ".")...)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(file)
}

// CompleteFile returns a cluster's settings as a Cluster file, for which Reconfigure changes nothing.
func CompleteFile(cluster config.Cluster) config.Cluster {
	cluster.Complete = true
	return cluster
}

// copyOf returns a deep copy of the settings.
func copyOf(cluster config.Cluster) (copied config.Cluster, err error) {
	data, err := json.Marshal(cluster)
	if err == nil {
		err = json.Unmarshal(data, &copied)
	}
	return copied, err
}

// pathsOverlap reports whether two field paths are equal, or one contains the other. The empty path is the whole file.
func pathsOverlap(a, b string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	return a == "" || a == b || strings.HasPrefix(b, a+".") || strings.HasPrefix(b, a+"[")
}

// fixedSettingError returns the error for a change to a setting that cannot change.
func fixedSettingError(present field) error {
	fix := "leave it out of the file"
	if !keptWhenAbsent(present.path) {
		fix = "set it to " + formatValue(present.path, present.jsonValue()) + " in the file"
	}
	return hint.Errorf("%s: cannot change: %s", present.path, fixedSettings()[present.path]).Fix("%s", fix)
}

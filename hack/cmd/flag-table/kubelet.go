package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

const kubeletHeader = `# The kubelet's flags and config fields. "make flag-table" writes this file from its source.
# Columns: the name; the minors that have it; the field that a flag overrides.
`

// kubeletTable is by a field's dotted path, or a flag with its dashes.
type kubeletTable map[string]kubeletOption

type kubeletOption struct {
	minors    []string
	overrides string
}

func (t kubeletTable) add(src *source, minor string) error {
	fields, fieldsErr := src.kubeletFields()
	flags, flagsErr := src.kubeletFlags()
	for _, field := range fields {
		t[field] = kubeletOption{minors: append(t[field].minors, minor)}
	}
	for flag, goPath := range flags {
		t["--"+flag] = kubeletOption{append(t["--"+flag].minors, minor), fields[goPath]}
	}
	return errors.Join(fieldsErr, flagsErr)
}

func (t kubeletTable) text() []byte {
	text := []byte(kubeletHeader)
	for _, name := range slices.Sorted(maps.Keys(t)) {
		text = fmt.Appendln(text, strings.TrimSpace(name+" "+strings.Join(t[name].minors, ",")+" "+t[name].overrides))
	}
	return text
}

// kubeletFields gives the JSON path of each field of KubeletConfiguration by its Go path, such as Authentication.Anonymous.Enabled.
// It does not look into lists and maps.
func (s *source) kubeletFields() (map[string]string, error) {
	structs := map[string]*ast.StructType{}
	for _, path := range []string{
		s.pathOf("k8s.io/kubelet/config/v1beta1/types.go"),
		s.pathOf("k8s.io/component-base/logs/api/v1/types.go"),
		s.pathOf("k8s.io/component-base/tracing/api/v1/types.go"),
	} {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			return nil, err
		}
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.TypeSpec); ok {
				structs[spec.Name.Name], _ = spec.Type.(*ast.StructType)
			}
		}
	}
	fields := map[string]string{}
	var add func(typeName, goPrefix, jsonPrefix string)
	add = func(typeName, goPrefix, jsonPrefix string) {
		if structs[typeName] == nil {
			return
		}
		for _, field := range structs[typeName].Fields.List {
			if field.Tag == nil {
				continue
			}
			fieldType := regexp.MustCompile(`^\*?(\w+\.)?`).ReplaceAllString(types.ExprString(field.Type), "")
			name, _, _ := strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ",")
			if len(field.Names) == 0 {
				add(fieldType, goPrefix, jsonPrefix)
			} else if name != "-" {
				fields[goPrefix+field.Names[0].Name] = jsonPrefix + name
				add(fieldType, goPrefix+field.Names[0].Name+".", jsonPrefix+name+".")
			}
		}
	}
	add("KubeletConfiguration", "", "")
	return fields, nil
}

// kubeletFlags gives each flag of a Linux kubelet, with the Go path of the config field that it sets, if any.
func (s *source) kubeletFlags() (map[string]string, error) {
	// These are registered under the name of a constant, or by cobra.
	flags := map[string]string{"help": "", "version": "", "housekeeping-interval": "", "log-flush-frequency": "Logging.FlushFrequency"}
	declared := regexp.MustCompile(`\bfs\.\w*VarP?\(([^"\n]*)"([\w-]+)"|\bregister\w*\(global, local, "([\w-]+)"`)
	target := regexp.MustCompile(`&c\.([\w.]+)`)
	for path, prefix := range map[string]string{
		s.pathOf("k8s.io/kubernetes/cmd/kubelet/app/options/options.go"):           "",
		s.pathOf("k8s.io/kubernetes/cmd/kubelet/app/options/globalflags_linux.go"): "",
		s.pathOf("k8s.io/kubernetes/pkg/kubelet/config/flags.go"):                  "", // only older releases have it
		s.pathOf("k8s.io/component-base/logs/api/v1/options.go"):                   "Logging.",
	} {
		text, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, match := range declared.FindAllStringSubmatch(string(text), -1) {
			name := strings.ReplaceAll(match[2]+match[3], "_", "-")
			flags[name] = ""
			if field := target.FindStringSubmatch(match[1]); field != nil {
				flags[name] = prefix + strings.TrimSuffix(field[1], ".Duration")
			}
		}
	}
	return flags, nil
}

package main

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
)

// fields gives the JSON path of each field of KubeletConfiguration by its Go path, such as Authentication.Anonymous.Enabled.
// It does not look into lists and maps.
func (s source) fields() (map[string]string, error) {
	structs := map[string]*ast.StructType{}
	for _, path := range []string{
		filepath.Join(s.kubelet, "config/v1beta1/types.go"),
		filepath.Join(s.componentBase, "logs/api/v1/types.go"),
		filepath.Join(s.componentBase, "tracing/api/v1/types.go"),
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

// flags gives each flag of a Linux kubelet, with the Go path of the config field that it sets, if any.
func (s source) flags() (map[string]string, error) {
	// These are registered under the name of a constant, or by cobra.
	flags := map[string]string{"help": "", "version": "", "housekeeping-interval": "", "log-flush-frequency": "Logging.FlushFrequency"}
	declared := regexp.MustCompile(`\bfs\.\w*VarP?\(([^"\n]*)"([\w-]+)"|\bregister\w*\(global, local, "([\w-]+)"`)
	target := regexp.MustCompile(`&c\.([\w.]+)`)
	for path, prefix := range map[string]string{
		filepath.Join(s.kubernetes, "cmd/kubelet/app/options/options.go"):           "",
		filepath.Join(s.kubernetes, "cmd/kubelet/app/options/globalflags_linux.go"): "",
		filepath.Join(s.kubernetes, "pkg/kubelet/config/flags.go"):                  "", // only older releases have it
		filepath.Join(s.componentBase, "logs/api/v1/options.go"):                    "Logging.",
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

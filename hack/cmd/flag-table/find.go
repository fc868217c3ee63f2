package main

import (
	"fmt"
	"go/ast"
	"go/types"
	"regexp"
	"strings"
)

// flagsFrom returns the type of each flag that a function defines, itself or through those that it calls.
func (s *source) flagsFrom(function types.Object) map[string]string {
	// These are the methods of a FlagSet, such as DurationVar(&value, name, default, usage).
	definer := regexp.MustCompile(`^([A-Za-z0-9]*)VarP?$|^(Bool|String)P?$`)
	flags, seen := map[string]string{}, map[types.Object]bool{}
	for queue := []types.Object{function}; len(queue) > 0; queue = queue[1:] {
		body := s.bodies[queue[0]]
		if body == nil || seen[queue[0]] {
			continue
		}
		seen[queue[0]] = true
		for node := range ast.Preorder(body) {
			call, ok := node.(*ast.CallExpr)
			if !ok {
				continue
			}
			callee := calleeOf(call)
			queue = append(queue, s.implementations(s.info.Uses[callee])...)
			// globalflag.Register(flags, name) takes a flag over from Go's own set.
			if types.ExprString(call.Fun) == "globalflag.Register" && s.text(call.Args[1]) != "" {
				flags[s.text(call.Args[1])] = "other"
			}
			if callee == nil || len(call.Args) < 3 {
				continue
			}
			match := definer.FindStringSubmatch(callee.Name)
			if match == nil {
				continue
			}
			nameArg := call.Args[1]
			if match[2] != "" {
				nameArg = call.Args[0]
			}
			for _, name := range s.flagNames(nameArg) {
				flags[name] = valueType(match[1] + match[2])
			}
		}
	}
	return flags
}

// flagNames returns the names that an expression stands for, as a program's help spells them.
func (s *source) flagNames(expression ast.Expr) []string {
	if name := s.text(expression); name != "" {
		return []string{strings.ReplaceAll(name, "_", "-")}
	}
	// The API server defines some flags once for each audit backend, with Sprintf.
	if call, ok := expression.(*ast.CallExpr); ok && len(call.Args) > 0 && strings.HasPrefix(s.text(call.Args[0]), "audit-%s") {
		return []string{fmt.Sprintf(s.text(call.Args[0]), "log"), fmt.Sprintf(s.text(call.Args[0]), "webhook")}
	}
	return nil
}

func calleeOf(call *ast.CallExpr) *ast.Ident {
	if selector, ok := call.Fun.(*ast.SelectorExpr); ok {
		return selector.Sel
	}
	name, _ := call.Fun.(*ast.Ident)
	return name
}

// implementations takes an interface's AddFlags to stand for the methods of that name in its package.
func (s *source) implementations(callee types.Object) []types.Object {
	if callee == nil || s.bodies[callee] != nil || !strings.HasPrefix(callee.Name(), "AddFlag") {
		return []types.Object{callee}
	}
	var methods []types.Object
	for function := range s.bodies {
		if function != nil && function.Pkg() == callee.Pkg() && function.Name() == callee.Name() {
			methods = append(methods, function)
		}
	}
	return methods
}

// valueType names what a FlagSet's method parses. A flag with a parser of its own is "other".
func valueType(method string) string {
	switch lower := strings.ToLower(method); {
	case strings.HasSuffix(lower, "slice"), strings.HasSuffix(lower, "array"):
		return "list"
	case lower == "bool", lower == "string", lower == "duration", lower == "ip":
		return lower
	case strings.HasPrefix(lower, "int"), strings.HasPrefix(lower, "uint"), strings.HasPrefix(lower, "float"):
		return strings.TrimRight(lower, "0123456789")
	}
	return "other"
}

// featureGates returns the keys of the maps with which Kubernetes' programs register theirs.
func (s *source) featureGates() []string {
	var gates []string
	for _, path := range []string{
		"k8s.io/kubernetes/pkg/features", "k8s.io/apiserver/pkg/features", "k8s.io/apiextensions-apiserver/pkg/features",
		"k8s.io/client-go/features", "k8s.io/controller-manager/pkg/features", "k8s.io/component-base/featuregate",
		"k8s.io/component-base/logs/api/v1", "k8s.io/component-base/metrics/features", "k8s.io/component-base/zpages/features",
	} {
		_, err := s.Import(path)
		s.problems = append(s.problems, err)
		for _, file := range s.files[path] {
			for node := range ast.Preorder(file) {
				if literal, ok := node.(*ast.CompositeLit); ok && isMapOfFeatures(literal.Type) {
					gates = append(gates, s.textsOf(literal)...)
				}
			}
		}
	}
	return gates
}

func isMapOfFeatures(literalType ast.Expr) bool {
	mapType, ok := literalType.(*ast.MapType)
	return ok && strings.HasSuffix(types.ExprString(mapType.Key), "Feature")
}

func (s *source) admissionPlugins() []string {
	const path = "k8s.io/kubernetes/pkg/kubeapiserver/options"
	list := s.lookup(path, "AllOrderedPlugins")
	for _, file := range s.files[path] {
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.ValueSpec); ok && list != nil && s.info.Defs[spec.Names[0]] == list {
				return s.textsOf(spec.Values[0].(*ast.CompositeLit))
			}
		}
	}
	return nil
}

// textsOf returns a list's items or a map's keys.
func (s *source) textsOf(literal *ast.CompositeLit) []string {
	var texts []string
	for _, item := range literal.Elts {
		if pair, ok := item.(*ast.KeyValueExpr); ok {
			item = pair.Key
		}
		if s.text(item) == "" {
			s.problems = append(s.problems, fmt.Errorf("%s: cannot tell the name %s", s.positions.Position(item.Pos()), types.ExprString(item)))
		}
		texts = append(texts, s.text(item))
	}
	return texts
}

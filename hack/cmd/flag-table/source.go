package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/build"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// source holds the packages of one release that deal with flags, with as much of their types as they show by themselves.
type source struct {
	// modules holds the directory of each module, by its path.
	modules map[string]string
	// wanted matches the packages that are read. All others stay unknown, which saves reading most of Kubernetes.
	wanted *regexp.Regexp

	positions *token.FileSet
	packages  map[string]*types.Package
	files     map[string][]*ast.File
	bodies    map[types.Object]*ast.BlockStmt
	info      *types.Info
	problems  []error
}

// download takes the newest patch of the minor, since a patch may add a feature gate.
func download(ctx context.Context, r release) (*source, error) {
	etcd, _, _ := strings.Cut(r.Etcd, "-")
	modules := map[string]string{"k8s.io/kubernetes": "v" + r.Minor, "go.etcd.io/etcd/server/v3": "v" + etcd}
	for _, staged := range []string{
		"apiextensions-apiserver", "apiserver", "client-go", "cloud-provider", "component-base", "controller-manager", "kubelet",
	} {
		modules["k8s.io/"+staged] = "v0" + strings.TrimPrefix(r.Minor, "1")
	}
	for path, version := range modules {
		command := exec.CommandContext(ctx, "go", "mod", "download", "-json", path+"@"+version)
		command.Dir = os.TempDir() // inside this module, it would add to go.sum
		output, err := command.Output()
		var module struct{ Dir string }
		if err := errors.Join(err, json.Unmarshal(output, &module)); err != nil {
			return nil, fmt.Errorf("download %s@%s: %w: %s", path, version, err, output)
		}
		modules[path] = module.Dir
	}
	return &source{
		modules:   modules,
		wanted:    regexp.MustCompile(`/(app|options|features|component-base|etcdmain|embed|admission|util/version|server)(/|$)`),
		positions: token.NewFileSet(), packages: map[string]*types.Package{},
		files: map[string][]*ast.File{}, bodies: map[types.Object]*ast.BlockStmt{},
		info: &types.Info{
			Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
		},
	}, nil
}

// Import reads a package once. The type checker continues past what it cannot know.
func (s *source) Import(path string) (*types.Package, error) {
	if read := s.packages[path]; read != nil {
		return read, nil
	}
	dir := s.pathOf(path)
	if dir == "" || !s.wanted.MatchString(strings.TrimPrefix(path, "go.etcd.io/etcd/server")) {
		return nil, errors.New("not read")
	}
	linux := build.Default
	linux.GOOS = "linux"
	found, err := linux.ImportDir(dir, 0)
	if err != nil {
		s.problems = append(s.problems, err)
		return nil, err
	}
	for _, name := range found.GoFiles {
		file, err := parser.ParseFile(s.positions, filepath.Join(dir, name), nil, parser.SkipObjectResolution)
		s.files[path], s.problems = append(s.files[path], file), append(s.problems, err)
	}
	checker := types.Config{Importer: s, Error: func(error) {}}
	s.packages[path], _ = checker.Check(path, s.positions, s.files[path], s.info)
	for _, file := range s.files[path] {
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok && function.Body != nil {
				s.bodies[s.info.Defs[function.Name]] = function.Body
			}
		}
	}
	return s.packages[path], nil
}

func (s *source) pathOf(path string) string {
	for module, dir := range s.modules {
		if below, found := strings.CutPrefix(path, module+"/"); found {
			return filepath.Join(dir, below)
		}
	}
	return ""
}

// lookup returns nil for a name that the package does not declare.
func (s *source) lookup(path, name string) types.Object {
	read, err := s.Import(path)
	if err != nil {
		return nil
	}
	return read.Scope().Lookup(name)
}

// text is the value of a constant string, and empty for any other expression.
func (s *source) text(expression ast.Expr) string {
	switch e := expression.(type) {
	case *ast.BasicLit:
		if e.Kind == token.STRING {
			return constant.StringVal(constant.MakeFromLiteral(e.Value, e.Kind, 0))
		}
	case *ast.SelectorExpr:
		return s.text(e.Sel)
	case *ast.Ident:
		if c, ok := s.info.Uses[e].(*types.Const); ok && c.Val().Kind() == constant.String {
			return constant.StringVal(c.Val())
		}
	}
	return ""
}

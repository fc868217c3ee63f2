package kubeletadmin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

// maxFileSize leaves room for a ConfigMap around a config of the largest size.
const maxFileSize = 1 << 20

// ConfigFile is a user's kubelet config that has been parsed and checked.
type ConfigFile struct {
	// Layer is the ConfigMap that the file names, if it is a manifest.
	Layer  string
	text   string
	config json.RawMessage
}

// CheckNodeName returns an error if name is not a valid name for a Node.
func CheckNodeName(name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return hint.Errorf("%.80q is not a node's name", name).Fix("'kubectl get nodes' lists the names")
	}
	return nil
}

// ReadConfigFile reads a KubeletConfiguration, part of one, or a ConfigMap that holds one. The path "-" is stdin.
func ReadConfigFile(path string, stdin io.Reader) (ConfigFile, error) {
	text, path, err := readFileOrStdin(path, stdin)
	if err != nil {
		return ConfigFile{}, err
	}
	// A pipe whose first command has failed must not wipe the config.
	if strings.TrimSpace(string(text)) == "" {
		return ConfigFile{}, hint.Errorf("%s is empty", path).Fix("to remove a config, use 'bootlet kubelet config delete'")
	}
	var kind metav1.TypeMeta
	if _, err := strictyaml.Decode(text, &kind); err == nil && kind.Kind == "ConfigMap" {
		return parseConfigMap(path, text)
	}
	return parseConfig(path, string(text), func(line int) int { return line })
}

// readFileOrStdin returns the decoded text of a file, or of stdin for the path "-", and the name to use for it in errors.
func readFileOrStdin(path string, stdin io.Reader) (text []byte, name string, err error) {
	if path != "-" {
		text, err = fsutil.ReadText(path, maxFileSize)
		return text, path, err
	}
	name = "standard input"
	if text, err = io.ReadAll(io.LimitReader(stdin, maxFileSize+1)); err != nil {
		return nil, name, fmt.Errorf("%s: %w", name, err)
	} else if len(text) > maxFileSize {
		return nil, name, fmt.Errorf("%s is larger than the limit of %d MiB: check that it is the right file", name, maxFileSize>>20)
	}
	text, err = strictyaml.DecodeText(name, text)
	return text, name, err
}

// parseConfig parses and checks a kubelet config. fileLine maps a line number of text to one of the file, for errors.
func parseConfig(path, text string, fileLine func(int) int) (ConfigFile, error) {
	config, err := rollout.ParseConfig([]byte(text))
	if err == nil {
		return ConfigFile{text: text, config: config}, nil
	}
	return ConfigFile{}, addFileAndLine(path, text, err, fileLine)
}

// addFileAndLine puts "file:line: " before each problem in err.
func addFileAndLine(path, text string, err error, fileLine func(int) int) error {
	problems := []error{err}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		problems = joined.Unwrap()
	}
	lines := strictyaml.Lines([]byte(text))
	var located []error
	for _, err := range problems {
		place := path
		if problem, ok := errors.AsType[strictyaml.Problem](err); ok {
			if line := cmp.Or(problem.Line, lines[problem.Path]); line > 0 {
				place = fmt.Sprintf("%s:%d", path, fileLine(line))
			}
		}
		located = append(located, fmt.Errorf("%s: %w", place, err))
	}
	return errors.Join(located...)
}

// parseConfigMap checks a ConfigMap's manifest, and parses the kubelet config in it.
func parseConfigMap(path string, text []byte) (ConfigFile, error) {
	var manifest struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta `json:"metadata"`
		Data     map[string]string `json:"data"`
	}
	problems, err := strictyaml.Decode(text, &manifest)
	refuse := func(field, message string) {
		problems = append(problems, strictyaml.Problem{Path: field, Message: message})
	}
	name, namespace := manifest.Metadata.Name, manifest.Metadata.Namespace
	if !rollout.IsLayer(name) || len(validation.IsDNS1123Subdomain(name)) > 0 {
		refuse("metadata.name", fmt.Sprintf("name it %s, %s<pool> or %s<node>", names.ClusterConfigMap, names.PoolPrefix, names.NodePrefix))
	}
	if namespace != "" && namespace != names.Namespace {
		refuse("metadata.namespace", "kubelet config is read only in "+names.Namespace)
	}
	config := manifest.Data[rollout.ConfigKey]
	if strings.TrimSpace(config) == "" {
		refuse("data", "put the config, as text, under the key "+rollout.ConfigKey)
	}
	errs := []error{err}
	for _, problem := range problems {
		errs = append(errs, problem)
	}
	if err := errors.Join(errs...); err != nil {
		return ConfigFile{}, addFileAndLine(path, string(text), err, func(line int) int { return line })
	}
	// Only the lines of a literal block match those of the file. For any other string, errors name the line of its key.
	key := strictyaml.Lines(text)["data."+rollout.ConfigKey]
	block := key > 0 && regexp.MustCompile(`:\s+\|`).MatchString(strings.Split(string(text)+strings.Repeat("\n", key), "\n")[key-1])
	file, err := parseConfig(path, config, func(line int) int {
		if block {
			return key + line
		}
		return key
	})
	file.Layer = name
	return file, err
}

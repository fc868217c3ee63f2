package kubeletconfig

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

const maxConfigSize = 1 << 20

// Load reads the files that a kubelet's --config and --config-dir name, and merges them into one config with absolute paths.
// It keeps fields that it does not know.
func Load(flags cmdline.Flags) (config json.RawMessage, files []string, err error) {
	main := flags.Value("config")
	if main == "" {
		return nil, nil, hint.Errorf("the kubelet has no --config, and its defaults would change with one").
			Fix("move its settings to a config file, as kubeadm does")
	}
	files = []string{filepath.Join("/", main)}
	if dir := flags.Value("config-dir"); dir != "" {
		err := filepath.WalkDir(filepath.Join("/", dir), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && filepath.Ext(path) == ".conf" {
				files = append(files, path)
			}
			return err
		})
		if err != nil {
			return nil, files, fmt.Errorf("the kubelet's --config-dir: %w", err)
		}
	}

	fields, err := readFields(files[0])
	if err != nil {
		return nil, files, err
	}
	makePathsAbsolute(fields, filepath.Dir(files[0]))
	for _, file := range files[1:] {
		patch, err := readFields(file)
		if err != nil {
			return nil, files, err
		}
		// A kubelet fills in these defaults before it merges, so a drop-in changes only those that it names.
		if fields["evictionHard"] == nil && patch["evictionHard"] != nil {
			fields["evictionHard"] = defaultEvictionHard()
		}
		if fields, err = mergeFields(fields, patch); err != nil {
			return nil, files, fmt.Errorf("%s: %w", file, err)
		}
	}
	config, err = json.Marshal(fields)
	return config, files, err
}

// readFields reads one KubeletConfiguration file.
func readFields(path string) (map[string]any, error) {
	text, err := fsutil.ReadText(path, maxConfigSize)
	if err != nil {
		return nil, err
	}
	var fields map[string]any
	data, err := yaml.YAMLToJSON(text)
	if err == nil {
		err = kubejson.Unmarshal(data, &fields)
	}
	if err != nil || fields["kind"] != "KubeletConfiguration" {
		return nil, errors.Join(fmt.Errorf("%s is no KubeletConfiguration: correct it", path), err)
	}
	return fields, nil
}

func mergeFields(fields, patch map[string]any) (merged map[string]any, err error) {
	base, _ := json.Marshal(fields) // it came from JSON
	data, err := applyPatch(base, patch)
	if err != nil {
		return nil, err
	}
	err = kubejson.Unmarshal(data, &merged)
	return merged, err
}

// makePathsAbsolute makes the config's relative paths absolute. A kubelet resolves them against dir, its config file's directory.
func makePathsAbsolute(fields map[string]any, dir string) {
	pathFields := []string{"staticPodPath", "authentication.x509.clientCAFile", "tlsCertFile", "tlsPrivateKeyFile", "resolvConf", "podLogsDir"}
	for _, field := range pathFields {
		keys := strings.Split(field, ".")
		if path, _, _ := unstructured.NestedString(fields, keys...); path != "" && !filepath.IsAbs(path) {
			_ = unstructured.SetNestedField(fields, filepath.Join(dir, path), keys...) // it was just read from there
		}
	}
}

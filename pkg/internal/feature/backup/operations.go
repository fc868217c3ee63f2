package backup

import (
	"context"
	"path/filepath"
	"regexp"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// operationBackupsKept is how many of the newest Operation backups are never deleted.
const operationBackupsKept = 3

// SaveForOperation saves the backup of an Operation's step, which began at began, and prunes those of earlier Operations.
// It uses the schedule's directory and recipients, also where the schedule is disabled.
func SaveForOperation(ctx context.Context, node nodestate.Node, began time.Time) (path string, err error) {
	cluster, err := node.Cluster()
	if err != nil {
		return "", err
	}
	settings := cluster.Backups.Schedule()
	path = filepath.Join(settings.LocalDirectory(), operationName(cluster.Node.Name, began, cluster.KubernetesVersion))
	if _, err := Save(ctx, node, path, settings.Recipients); err != nil {
		return "", err
	}
	return path, sourceOf(node).pruneOperations(path, cluster.Node.Name, cluster.Backups)
}

func operationName(nodeName string, made time.Time, version string) string {
	return "operation-" + nodeName + "-" + made.UTC().Format(stampLayout) + "-v" + version + ".backup"
}

// pruneOperations deletes the node's old Operation backups from the directory of written, which is the new backup.
func (s source) pruneOperations(written, nodeName string, settings config.Backups) error {
	// The names of earlier releases have no version.
	pattern := regexp.MustCompile("^operation-" + regexp.QuoteMeta(nodeName) + `-(\d{8}T\d{6}Z)(?:-v(\d[\w.+-]*))?\.backup$`)
	parse := func(name string) (savedFile, bool) {
		parts := pattern.FindStringSubmatch(name)
		if parts == nil {
			return savedFile{}, false
		}
		made, err := time.Parse(stampLayout, parts[1])
		return savedFile{name: name, made: made, version: parts[2]}, err == nil
	}
	keep := retention{required: operationBackupsKept}
	if !settings.KeepOnlyNewest {
		keep.tiers = tiersAbove(time.Hour)
	}
	return s.prune(written, parse, keep, operationShare)
}

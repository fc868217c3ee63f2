package upgrade

import (
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
)

// Advice says, for each setting that differs, how a running cluster gets the wanted value or why it cannot. It shows no value.
func Advice(current, wanted config.Cluster) (lines []string) {
	present := fieldsOf(&current)
	for i, f := range fieldsOf(&wanted) {
		switch {
		case same(f.plain(), present[i].plain()):
		case f.path == "kubernetesVersion":
			lines = append(lines, f.path+": the cluster is at "+current.KubernetesVersion+"; to move on, use 'bootlet upgrade VERSION'")
		case slices.Contains(changeable(), f.path):
			lines = append(lines, f.path+": change it with 'bootlet upgrade --config FILE'")
		default:
			lines = append(lines, f.path+": "+fixed()[f.path])
		}
	}
	return lines
}

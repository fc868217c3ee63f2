package cli

import (
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/released"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/command/adopt"
	"github.com/bootlet/bootlet/pkg/internal/command/diagnose"
	"github.com/bootlet/bootlet/pkg/internal/feature/admission"
	"github.com/bootlet/bootlet/pkg/internal/feature/backup"
	"github.com/bootlet/bootlet/pkg/internal/feature/certs"
	"github.com/bootlet/bootlet/pkg/internal/feature/kubeletadmin"
	"github.com/bootlet/bootlet/pkg/internal/feature/preflight"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
)

func keeps[T any](t *testing.T, printed []byte) { released.Decode[T](t, printed) }

// Scripts read these fields, so each must still be printed under its name and with its type.
func TestReleasedOutput(t *testing.T) {
	types := map[string]func(*testing.T, []byte){
		"adopt":               keeps[adopt.Result],
		"backup-save":         keeps[backup.Summary],
		"backup-verify":       keeps[backup.Summary],
		"bundle-create":       keeps[bundle.Bundle],
		"bundle-verify":       keeps[bundle.Bundle],
		"certs-check":         keeps[certs.Survey],
		"diagnose":            keeps[diagnose.Report],
		"eject":               keeps[adopt.Result],
		"image-build":         keeps[builtImage],
		"kubelet-config-diff": keeps[kubeletadmin.ConfigDiff],
		"kubelet-config-show": keeps[kubeletadmin.ConfigInUse],
		"kubelet-status":      keeps[kubeletadmin.Status],
		"node-list":           keeps[admission.Listing],
		"node-policy":         keeps[policyInForce],
		"operation-list":      keeps[v1alpha1.Listing],
		"operation-status":    keeps[v1alpha1.Operation],
		"preflight":           keeps[preflight.Report],
		"status":              keeps[status.Cluster],
		"token-create":        keeps[token.Invitation],
		"token-list":          keeps[token.Listing],
		"upgrade":             keeps[v1alpha1.Operation],
		"upgrade-plan":        keeps[v1alpha1.Operation],
		"version":             keeps[versionInfo],
	}
	for _, file := range released.Names(t, "output") {
		command := strings.TrimSuffix(file, ".json")
		if command == "kubelet-upgrade" {
			continue // only package kubelets can make a Manifest
		}
		t.Run(command, func(t *testing.T) {
			check, known := types[command]
			if !known {
				t.Fatal("the test does not know what type this command prints")
			}
			check(t, released.File(t, "output/"+file))
		})
	}
}

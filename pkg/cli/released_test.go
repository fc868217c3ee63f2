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

func decodesAs[T any](t *testing.T, printed []byte) { released.Decode[T](t, printed) }

// Scripts read these fields, so each must still be printed under its name and with its type.
func TestReleasedOutput(t *testing.T) {
	types := map[string]func(*testing.T, []byte){
		"adopt":               decodesAs[adopt.Result],
		"backup-save":         decodesAs[backup.Summary],
		"backup-verify":       decodesAs[backup.Summary],
		"bundle-create":       decodesAs[bundle.Bundle],
		"bundle-verify":       decodesAs[bundle.Bundle],
		"certs-check":         decodesAs[certs.CheckResult],
		"diagnose":            decodesAs[diagnose.Report],
		"eject":               decodesAs[adopt.Result],
		"image-build":         decodesAs[builtImage],
		"kubelet-config-diff": decodesAs[kubeletadmin.ConfigDiff],
		"kubelet-config-show": decodesAs[kubeletadmin.ConfigInUse],
		"kubelet-status":      decodesAs[kubeletadmin.Status],
		"node-list":           decodesAs[admission.Listing],
		"node-policy":         decodesAs[currentPolicy],
		"operation-list":      decodesAs[v1alpha1.Listing],
		"operation-status":    decodesAs[v1alpha1.Operation],
		"preflight":           decodesAs[preflight.Report],
		"status":              decodesAs[status.Cluster],
		"token-create":        decodesAs[token.JoinCredentials],
		"token-list":          decodesAs[token.Listing],
		"upgrade":             decodesAs[v1alpha1.Operation],
		"upgrade-plan":        decodesAs[v1alpha1.Operation],
		"version":             decodesAs[versionInfo],
	}
	for _, file := range released.Names(t, "output") {
		command := strings.TrimSuffix(file, ".json")
		if command == "kubelet-upgrade" {
			continue // only package kubeletadmin can make a Manifest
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

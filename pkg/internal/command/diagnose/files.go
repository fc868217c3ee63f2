package diagnose

import (
	"crypto/x509"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	certutil "k8s.io/client-go/util/cert"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/checkpoint"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/backup"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// checkpointHistory is a stored checkpoint without its pod copies, which hold Secret values.
type checkpointHistory struct {
	History checkpoint.History `json:"ledger"`
}

// keyFiles lists the files that a node needs: keys that cannot be made again, and the certificates and kubeconfigs signed with them.
func (p *nodeConfig) keyFiles() (keys, leaves []string) {
	keys, leaves = []string{nodestate.CAFile}, []string{nodestate.KubeletKubeconfig, nodestate.KubeletClientCert}
	if !p.ControlPlane {
		return keys, leaves
	}
	keys = []string{nodestate.PKIDir + "/sa.key", nodestate.PKIDir + "/sa.pub", nodestate.PKIDir + "/encryption.yaml"}
	for _, tree := range pki.Trees(p.cluster) {
		if tree.File == pki.EtcdCA && !p.RunsEtcd {
			continue
		}
		keys = append(keys, nodestate.PKIDir+"/"+tree.File+".crt", nodestate.PKIDir+"/"+tree.File+".key")
		for _, leaf := range slices.Sorted(maps.Keys(tree.Leaves)) {
			leaves = append(leaves, nodestate.PKIDir+"/"+leaf+".crt", nodestate.PKIDir+"/"+leaf+".key")
		}
	}
	return keys, append(leaves, nodestate.AdminKubeconfig,
		nodestate.KubernetesDir+"/controller-manager.conf", nodestate.KubernetesDir+"/scheduler.conf")
}

// readFiles checks that the node's keys, checkpoints and etcd files exist, and reads the certificates' validity.
func (m machine) readFiles(p *nodeConfig) Files {
	var files Files
	keys, leaves := p.keyFiles()
	for _, path := range slices.Concat(keys, leaves) {
		certificates, intact := m.readCertificates(path)
		switch {
		case len(certificates) > 0:
			files.Certificates = append(files.Certificates, validityOf(path, certificates))
		case intact, p.Adopted: // kubeadm does not need all of these files
		case slices.Contains(keys, path):
			files.LostKeys = append(files.LostKeys, path)
		default:
			files.LostLeaves = append(files.LostLeaves, path)
		}
	}
	if p.Adopted || !p.ControlPlane {
		return files
	}
	for _, name := range names.ControlPlane() {
		if _, err := stateFile[checkpointHistory](m.CheckpointDirs(), name+".json").Read(); err != nil {
			files.LostCheckpoints = append(files.LostCheckpoints, name)
		}
	}
	elsewhere := slices.ContainsFunc(p.cluster.Etcd.ExtraArgs, func(flag string) bool {
		return strings.HasPrefix(flag, "--data-dir") || strings.HasPrefix(flag, "--wal-dir")
	})
	files.EtcdDataLost = p.RunsEtcd && !elsewhere && m.isMissing(nodestate.EtcdDataDir+"/member/wal")
	files.EtcdManifestLost = p.RunsEtcd && m.isMissing(nodestate.EtcdManifest)
	return files
}

// readCertificates returns the certificates in a file. intact is false if the file is missing, empty or does not parse.
func (m machine) readCertificates(path string) (certificates []*x509.Certificate, intact bool) {
	content, err := os.ReadFile(m.Path(path))
	if err != nil || len(content) == 0 {
		return nil, err != nil && !errors.Is(err, fs.ErrNotExist)
	}
	switch filepath.Ext(path) {
	case ".crt", ".pem":
		certificates, err = certutil.ParseCertsPEM(content)
		return certificates, err == nil
	case ".conf":
		_, credential, ok := kube.ParseKubeconfig(content)
		return pki.Certificates(credential.Cert), ok // there are none if it refers to a file
	}
	return nil, true
}

// validityOf returns the period in which a file's certificates can be used.
// For a chain that is the leaf's period. A bundle of CAs is valid while any of them is.
func validityOf(path string, certificates []*x509.Certificate) Certificate {
	first := certificates[0]
	c := Certificate{Path: path, NotBefore: first.NotBefore, NotAfter: first.NotAfter, Authority: first.IsCA}
	if c.Authority {
		c.NotBefore = slices.MinFunc(certificates, func(a, b *x509.Certificate) int { return a.NotBefore.Compare(b.NotBefore) }).NotBefore
		c.NotAfter = slices.MaxFunc(certificates, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
	}
	return c
}

// newestBackup returns the path of this node's newest scheduled backup, or "".
func (m machine) newestBackup(p *nodeConfig) string {
	dir := p.cluster.Backups.LocalDirectory()
	entries, _ := os.ReadDir(m.Path(dir)) // most clusters have none
	var files []string
	for _, entry := range entries {
		files = append(files, entry.Name())
	}
	if newest := backup.NewestScheduled(p.Name, files); newest != "" {
		return filepath.Join(dir, newest)
	}
	return ""
}

// readDisks returns the free space of each filesystem that the node writes to.
func (m machine) readDisks(p *nodeConfig) []Disk {
	paths := []string{
		nodestate.StateDir, nodestate.KubeletRoot, nodestate.KubernetesDir, "/var/lib/containerd", "/var/lib/containers", podLogDir,
	}
	if p.RunsEtcd {
		paths = append(paths, nodestate.EtcdDataDir)
	}
	var disks []Disk
	seen := map[uint64]bool{}
	for _, path := range paths {
		volume, err := fsutil.VolumeOf(m.Path(path))
		if err != nil || m.isMissing(path) || seen[volume.Device] || volume.Size == 0 {
			continue
		}
		seen[volume.Device] = true
		disks = append(disks, Disk{Path: path, Free: volume.Free, NoInodes: volume.NoInodes, ReadOnly: volume.ReadOnly})
	}
	return disks
}

package lab

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Create boots a blank node, and returns when it is up. On failure
// nothing of the node is left.
func (l *Lab) Create(ctx context.Context, name string, options Options) (*Node, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	options.VM = options.VM || options.Debian13
	base := l.part(options.diskPart(), diskFile)
	if _, err := os.Stat(base); err != nil {
		return nil, fmt.Errorf("%s is missing: docs/lab.md names the make target for this kind of node", base)
	}
	n := &Node{Options: options, Name: name, lab: l}
	if err := l.locked(ctx, n.register); err != nil {
		return nil, err
	}
	if err := n.build(ctx, base); err != nil {
		return nil, errors.Join(fmt.Errorf("creating %s: %w", name, err), l.Delete(context.WithoutCancel(ctx), name))
	}
	return n, nil
}

func (n *Node) build(ctx context.Context, base string) error {
	if err := n.lab.locked(ctx, func() error { return n.lab.startShared(ctx) }); err != nil {
		return err
	}
	if err := run(ctx, "cp", "--reflink=auto", base, n.path(diskFile)); err != nil {
		return err
	}
	return n.Boot(ctx)
}

// register claims the node's name and the lowest free address.
func (n *Node) register() error {
	names, err := n.lab.Names()
	if err != nil {
		return err
	}
	taken := map[byte]bool{}
	for _, name := range names {
		if other, err := n.lab.Node(name); err == nil {
			taken[other.Number] = true
		}
	}
	for n.Number = firstNode; taken[n.Number]; n.Number++ {
		if n.Number == lastNode {
			return errors.New("the lab's network is full")
		}
	}
	id := make([]byte, 16)
	rand.Read(id)
	n.MachineID = hex.EncodeToString(id)

	if err := os.Mkdir(n.path(), 0o700); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("node %s exists: `lab delete %[1]s` removes it", n.Name)
	} else if err != nil {
		return err
	}
	record, err := json.Marshal(n)
	if err != nil {
		return err
	}
	return os.WriteFile(n.path(recordFile), record, 0o600)
}

// personalise turns a copy of a base disk, mounted at root, into this node's.
// Later boots leave the disk as they find it.
func (n *Node) personalise(ctx context.Context, root string) error {
	done := n.path("personalised")
	if _, err := os.Stat(done); err == nil {
		return nil
	}
	hosts := fmt.Sprintf("127.0.0.1 localhost\n::1 localhost\n%s %s\n%s %s\n", n.IP(), n.Name, n.Gateway(), serviceNames)
	for name, content := range map[string]string{
		"hostname":    n.Name + "\n",
		"machine-id":  n.MachineID + "\n",
		"hosts":       hosts,
		"resolv.conf": fmt.Sprintf("nameserver %s\n", n.Gateway()),
	} {
		if err := os.WriteFile(filepath.Join(root, "etc", name), []byte(content), 0o644); err != nil {
			return err
		}
	}
	if err := run(ctx, "install", n.lab.program("bootlet"), filepath.Join(root, bootletPath)); err != nil {
		return err
	}
	// This also writes out the copied disk, which would otherwise stall the
	// node's first fsync.
	if err := run(ctx, "sync", "--file-system", root); err != nil {
		return err
	}
	return os.WriteFile(done, nil, 0o600)
}

package lab

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// ReadFile reads a file of the running node. It starts no process, so it may be polled.
func (n *Node) ReadFile(path string) ([]byte, error) {
	pid, err := n.initPID()
	if err != nil {
		return nil, err
	}
	root, err := os.Open(fmt.Sprintf("/proc/%d/root", pid))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	// An absolute symlink must lead into the node, not into this machine.
	how := unix.OpenHow{Flags: unix.O_RDONLY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT}
	fd, err := unix.Openat2(int(root.Fd()), path, &how)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: n.Name + ":" + path, Err: err}
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	return io.ReadAll(file)
}

// WriteFile replaces a file in the node, making its directory. It is synced.
func (n *Node) WriteFile(ctx context.Context, path string, content io.Reader, mode fs.FileMode) error {
	// The dot hides the temporary file from a kubelet that watches the directory.
	const script = `dir=$(dirname "$1"); mkdir -p "$dir"; tmp=$(mktemp "$dir/.lab.XXXXXX")
cat >"$tmp"; chmod "$2" "$tmp"; sync "$tmp"; mv -T "$tmp" "$1"; sync "$dir"`
	_, err := n.Output(ctx, content, "sh", "-ec", script, "write", path, fmt.Sprintf("%o", mode.Perm()))
	return err
}

// Push replaces the node's bootlet command with the current build.
func (n *Node) Push(ctx context.Context) error {
	binary, err := os.Open(n.lab.program("bootlet"))
	if err != nil {
		return err
	}
	defer binary.Close()
	return n.WriteFile(ctx, bootletPath, binary, 0o755)
}

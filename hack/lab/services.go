package lab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// A Service runs at the gateway's addresses for as long as the lab has nodes.
type Service string

// The lab's services.
const (
	Registry   Service = "registry"
	FileServer Service = "files"
	DNS        Service = "dns"
)

// The services' ports and names.
const (
	RegistryPort = 5000
	FilesPort    = 8080
	dnsPort      = 53
	serviceNames = "registry.lab.test files.lab.test"
)

// Services lists them all.
func Services() []Service { return []Service{Registry, FileServer, DNS} }

func (l *Lab) service(s Service) daemon { return daemon(l.shared(string(s))) }

// Running reports whether a service is up.
func (l *Lab) Running(s Service) bool { return l.service(s).running() }

// Stop ends a service, so that connections to it are refused. It stays down
// until Start, or until the next node is created.
func (l *Lab) Stop(ctx context.Context, s Service) error {
	return l.service(s).stop(ctx, syscall.SIGKILL)
}

// Start starts a service unless it is running, and returns once it listens.
func (l *Lab) Start(ctx context.Context, s Service) error {
	if l.Running(s) {
		return nil
	}
	args, port, err := l.prepare(ctx, s)
	if err != nil {
		return err
	}
	d := l.service(s)
	if err := l.inNetwork(func() error { return d.start(ctx, 0, args...) }); err != nil {
		return err
	}
	return Poll(ctx, "the "+string(s)+" service", time.Minute, func(ctx context.Context) error {
		if !d.running() {
			return d.exited()
		}
		conn, err := l.DialContext(ctx, "tcp", netip.AddrPortFrom(mainLink.ipv4(gateway), port).String())
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// prepare writes a service's files, and returns its command and port.
func (l *Lab) prepare(ctx context.Context, s Service) ([]string, uint16, error) {
	config := l.shared(string(s) + ".conf")
	switch s {
	case Registry:
		text := fmt.Sprintf("version: 0.1\nstorage: {filesystem: {rootdirectory: %q}}\nhttp: {addr: ':%d'}\n",
			l.shared("storage"), RegistryPort)
		err := os.WriteFile(config, []byte(text), 0o600)
		for _, part := range l.partsNamed("registry") {
			err = errors.Join(err, l.copyStorage(ctx, part))
		}
		return []string{"docker-registry", "serve", config}, RegistryPort, err
	case FileServer:
		return []string{l.program("lab"), "serve-files"}, FilesPort, nil
	case DNS:
		text := fmt.Sprintf(". {\nhosts /dev/null {\n%s %s\n%s %[2]s\nreload 0\n}\n}\n",
			mainLink.ipv4(gateway), serviceNames, mainLink.ipv6(gateway))
		return []string{l.part("coredns", "coredns"), "-conf", config}, dnsPort, os.WriteFile(config, []byte(text), 0o600)
	}
	return nil, 0, fmt.Errorf("no service is called %q: there are %v", s, Services())
}

// copyStorage adds a part's images to the registry's own storage, so that a push does not
// reach the cache. Blobs never change, and are linked instead of copied.
func (l *Lab) copyStorage(ctx context.Context, part string) error {
	from, to := filepath.Join(part, "storage/docker/registry/v2"), l.shared("storage/docker/registry/v2")
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	if run(ctx, "cp", "-alf", from+"/blobs", to) != nil {
		// Links do not cross filesystems.
		if err := run(ctx, "cp", "-au", from+"/blobs", to); err != nil {
			return err
		}
	}
	return run(ctx, "cp", "-au", from+"/repositories", to)
}

// ServeFiles is the file server's process. It returns only on failure.
func (l *Lab) ServeFiles() error {
	files := http.FileServer(mergedDirs(l.partsNamed("files")))
	server := &http.Server{
		Addr:              fmt.Sprintf(":%d", FilesPort),
		ReadHeaderTimeout: time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Println(r.RemoteAddr, r.Method, r.URL, r.Header.Get("Range"))
			files.ServeHTTP(w, r)
		}),
	}
	return server.ListenAndServe()
}

// mergedDirs serves each file from the first directory that has it.
type mergedDirs []string

func (dirs mergedDirs) Open(name string) (file http.File, err error) {
	for _, dir := range dirs {
		if file, err = http.Dir(dir).Open(name); err == nil {
			break
		}
	}
	return file, err
}

// startShared brings up whichever of the network and the services is down.
func (l *Lab) startShared(ctx context.Context) error {
	if !l.holder().running() {
		if err := l.stopShared(ctx); err != nil {
			return err
		}
		if err := l.startNetwork(ctx); err != nil {
			return err
		}
	}
	for _, s := range Services() {
		if err := l.Start(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (l *Lab) stopShared(ctx context.Context) error {
	for _, s := range Services() {
		if err := l.Stop(ctx, s); err != nil {
			return err
		}
	}
	if err := l.holder().stop(ctx, syscall.SIGKILL); err != nil {
		return err
	}
	return os.RemoveAll(l.shared(""))
}

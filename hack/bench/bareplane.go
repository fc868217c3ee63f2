package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bootlet/bootlet/hack/lab"
)

const (
	bareServer = "https://127.0.0.1:6443"

	// The address is only for the certificates and the API server's own checks: everything listens on loopback.
	renderScript = `bootlet render --asset-dir . --node-name bench --node-address 192.0.2.1
cat >audit.yaml <<END
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
rules: [{level: Metadata, users: ["system:serviceaccount:kube-system:bootlet-controller"]}]
END`
	etcdCommand = "etcd --data-dir=etcd --unsafe-no-fsync --listen-client-urls=http://127.0.0.1:2379 " +
		"--advertise-client-urls=http://127.0.0.1:2379 --listen-peer-urls=http://127.0.0.1:2380"
	apiCommand = `kube-apiserver --bind-address=127.0.0.1 --advertise-address=192.0.2.1 --endpoint-reconciler-type=none
		--etcd-servers=http://127.0.0.1:2379 --service-cluster-ip-range=10.96.0.0/12 --allow-privileged --authorization-mode=RBAC
		--client-ca-file=tls/ca.crt --tls-cert-file=tls/apiserver.crt --tls-private-key-file=tls/apiserver.key
		--service-account-issuer=https://kubernetes.default.svc --service-account-key-file=tls/sa.pub
		--service-account-signing-key-file=tls/sa.key
		--disable-admission-plugins=TaintNodesByCondition --audit-policy-file=audit.yaml --audit-log-path=audit.log --audit-log-maxsize=1000`
	// With no controller manager, the DaemonSets make no pods.
	accessScript = `k() { kubectl --kubeconfig auth/super-admin.conf --server ` + bareServer + ` --cache-dir cache -n kube-system "$@"; }
k create --validate=false -f manifests/bootlet-controller.yaml -f manifests/kubelet.yaml
k create serviceaccount default
umask 077; account=/var/run/secrets/kubernetes.io/serviceaccount
mkdir -p $account; cp tls/ca.crt $account; k create token bootlet-controller >$account/token`
	controllerCommand = "env POD_NAME=bench bootlet internal controller --rollouts-only --pause-image=unused --server=" + bareServer
)

// barePlane is etcd, an API server and bootlet's controller, as children of this process.
type barePlane struct {
	dir     string
	client  kubernetes.Interface
	running sync.WaitGroup
	end     context.CancelCauseFunc
}

// newBarePlane also returns a context that ends when any of the children does.
func newBarePlane(ctx context.Context) (*barePlane, context.Context, error) {
	dir, err := os.MkdirTemp("", "bench-")
	if err != nil {
		return nil, ctx, err
	}
	ctx, end := context.WithCancelCause(ctx)
	return &barePlane{dir: dir, end: end}, ctx, nil
}

// stop ends the children, and adds to an error what may have caused it.
func (p *barePlane) stop(ctx context.Context, err error) error {
	if err != nil {
		err = errors.Join(err, context.Cause(ctx), fmt.Errorf("the controller's last lines:\n%s", p.tail("controller")))
	}
	p.end(nil)
	p.running.Wait()
	return errors.Join(err, os.RemoveAll(p.dir))
}

func (p *barePlane) startAPI(ctx context.Context) error {
	if err := p.sh(ctx, renderScript); err != nil {
		return err
	}
	_, etcdErr := p.start(ctx, "etcd", etcdCommand)
	_, apiErr := p.start(ctx, "kube-apiserver", apiCommand)
	config, configErr := clientcmd.BuildConfigFromFlags(bareServer, filepath.Join(p.dir, "auth/super-admin.conf"))
	err := errors.Join(etcdErr, apiErr, configErr)
	if err != nil {
		return err
	}
	config.QPS, config.ContentType = -1, runtime.ContentTypeProtobuf
	if p.client, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	return lab.PollEvery(ctx, "the API server", 2*time.Minute, apiPollInterval, func(ctx context.Context) error {
		return p.client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	})
}

// startController returns once it leads and has begun its first pass, for which it asks the server's version.
func (p *barePlane) startController(ctx context.Context) (procfs.Proc, error) {
	if err := p.sh(ctx, accessScript); err != nil {
		return procfs.Proc{}, err
	}
	controller, err := p.start(ctx, "controller", controllerCommand)
	if err != nil {
		return controller, err
	}
	return controller, lab.PollEvery(ctx, "the controller's first pass", time.Minute, apiPollInterval, func(context.Context) error {
		calls, err := p.auditLog()
		if err == nil && !bytes.Contains(calls, []byte(`"requestURI":"/version`)) {
			return errors.New("it has not asked for /version")
		}
		return err
	})
}

// auditLog has a line for each of the controller's finished requests.
func (p *barePlane) auditLog() ([]byte, error) { return os.ReadFile(filepath.Join(p.dir, "audit.log")) }

func (p *barePlane) spentBy(controller procfs.Proc) (cpuSeconds float64, calls int, err error) {
	stat, statErr := controller.Stat()
	log, logErr := p.auditLog()
	return stat.CPUTime(), bytes.Count(log, []byte("\n")), errors.Join(statErr, logErr)
}

func (p *barePlane) start(ctx context.Context, name, command string) (procfs.Proc, error) {
	log, err := os.Create(filepath.Join(p.dir, name+".log"))
	if err != nil {
		return procfs.Proc{}, err
	}
	defer log.Close()
	args := strings.Fields(command)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.dir, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return procfs.Proc{}, err
	}
	p.running.Go(func() {
		_ = cmd.Wait() // ProcessState tells
		p.end(fmt.Errorf("%s ended (%s):\n%s", name, cmd.ProcessState, p.tail(name)))
	})
	return procfs.NewProc(cmd.Process.Pid)
}

func (p *barePlane) tail(name string) []byte {
	log, _ := os.ReadFile(filepath.Join(p.dir, name+".log")) // one that never started has none
	return log[max(0, len(log)-1500):]
}

func (p *barePlane) sh(ctx context.Context, script string) error {
	cmd := exec.CommandContext(ctx, "bash", "-ec", script)
	cmd.Dir = p.dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", script, err, out)
	}
	return nil
}

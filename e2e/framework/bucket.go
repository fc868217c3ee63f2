//go:build e2e

package framework

import (
	"fmt"
	"net/netip"
	"testing"

	"filippo.io/age"
)

const (
	// BucketURL is where scenarios keep backups on a Bucket.
	BucketURL = "s3://backups/site"
	// BucketData is the directory of a Bucket's data, on a small disk of its own.
	BucketData = "/srv/s3"

	accessKey, secretKey = "lab-access-key", "lab-secret-key"
)

// Bucket is a node that runs SeaweedFS, a real S3 server.
type Bucket struct {
	*Node
	identity *age.X25519Identity
}

// NewBucket boots a node, and starts an S3 server on it with the bucket of BucketURL.
func NewBucket(t *testing.T) Bucket {
	t.Helper()
	identity, err := age.GenerateX25519Identity()
	Must(t, err)
	b := Bucket{NewNode(t, WithoutImages), identity}
	b.Sh(t, fmt.Sprintf(`systemctl stop containerd; curl -sfo /usr/local/bin/weed %s/weed; chmod +x /usr/local/bin/weed
		mkdir -p %s; mount -t tmpfs -o size=1G tmpfs %[2]s`, b.FilesURL(), BucketData))
	b.Start(t)
	b.WaitFor(t, "the bucket", "echo s3.bucket.create -name backups | timeout 20 weed shell -master 127.0.0.1:9333 | grep -i created")
	return b
}

// Start starts the S3 server, as the unit s3.
func (b Bucket) Start(t *testing.T) {
	t.Helper()
	b.Sh(t, fmt.Sprintf("systemd-run --collect --unit s3 -p TimeoutStopSec=1 -E AWS_ACCESS_KEY_ID=%s -E AWS_SECRET_ACCESS_KEY=%s "+
		"weed server -dir %s -ip 127.0.0.1 -ip.bind 0.0.0.0 -s3 -master.telemetry=false -master.volumeSizeLimitMB 100 -volume.max 50",
		accessKey, secretKey, BucketData))
	b.WaitFor(t, "the S3 server", "curl -so /dev/null "+b.Endpoint())
}

// Endpoint returns the S3 server's URL.
func (b Bucket) Endpoint() string { return "http://" + netip.AddrPortFrom(b.IP(), 8333).String() }

// Env returns the start of a script that has the server's address and credential in its environment.
func (b Bucket) Env() string {
	return fmt.Sprintf("export AWS_ENDPOINT_URL=%s AWS_ACCESS_KEY_ID=%s AWS_SECRET_ACCESS_KEY=%s; ", b.Endpoint(), accessKey, secretKey)
}

// Recipient returns the public key that the backups are encrypted to.
func (b Bucket) Recipient() string { return b.identity.Recipient().String() }

// WriteKey gives a node the secret key of the backups, as /root/age.key.
func (b Bucket) WriteKey(t *testing.T, n *Node) {
	t.Helper()
	n.Write(t, "/root/age.key", b.identity.String()+"\n", 0o600)
}

// Schedule returns the line of a Cluster file that sends a backup to the bucket that often.
func (b Bucket) Schedule(every string) string {
	return fmt.Sprintf("backups: {every: %s, keep: 2, keepOnlyNewest: true, directory: %q, recipients: [%s], "+
		"s3: {endpoint: %q, accessKeyID: %s, secretAccessKey: %s}}\n", every, BucketURL, b.Recipient(), b.Endpoint(), accessKey, secretKey)
}

// SecretKey returns the credential's secret, which no log or report may show.
func (Bucket) SecretKey() string { return secretKey }

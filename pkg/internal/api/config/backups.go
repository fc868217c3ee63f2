package config

import (
	"crypto/x509"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"filippo.io/age"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

// DefaultBackupDirectory is outside the directories that a reset clears.
const DefaultBackupDirectory = "/var/backups/bootlet"

const (
	defaultBackupPeriod  = time.Hour
	defaultBackupsKept   = 7
	shortestBackupPeriod = 10 * time.Second
	maxRecipients        = 100
)

// Defaulted fills in the defaults only if the user has given a period. The default schedule is not stored,
// so that the settings of a cluster that an earlier release made still equal its Cluster file.
func (b Backups) Defaulted() Backups {
	if b.Every.Duration != 0 {
		return b.Schedule()
	}
	return b
}

// Schedule returns the settings that a node uses, with every default filled in.
func (b Backups) Schedule() Backups {
	setDefault(&b.Every.Duration, defaultBackupPeriod)
	setDefault(&b.Keep, defaultBackupsKept)
	setDefault(&b.Directory, DefaultBackupDirectory)
	return b
}

// S3Scheme begins the URL of a bucket, of a prefix in one, or of an object.
const S3Scheme = "s3://"

// Bucket returns Directory if that is in a bucket, or else "".
func (b Backups) Bucket() string {
	if strings.HasPrefix(b.Directory, S3Scheme) {
		return b.Directory
	}
	return ""
}

// LocalDirectory returns where a node saves its backups. With a bucket, it saves them in the default directory first.
func (b Backups) LocalDirectory() string {
	if b.Directory == "" || b.Bucket() != "" {
		return DefaultBackupDirectory
	}
	return b.Directory
}

// ParseS3URL splits s3://BUCKET/KEY. The key may be empty. The error does not repeat the URL, which may hold a credential by mistake.
func ParseS3URL(url string) (bucket, key string, err error) {
	bucket, key, _ = strings.Cut(strings.TrimPrefix(url, S3Scheme), "/")
	if !regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`).MatchString(bucket) || !isOneLine(key) {
		return "", "", errors.New("not the URL of a bucket; write s3://BUCKET/PREFIX, and give the server and the credential apart")
	}
	return bucket, key, nil
}

// checkBucket checks the settings of backups that go to a bucket, and refuses them for a directory.
func (b Backups) checkBucket(p *problems) {
	if b.Bucket() == "" {
		if b.S3 != (S3{}) {
			p.add("backups.s3", "it does nothing without a bucket; set backups.directory to s3://BUCKET/PREFIX")
		}
		return
	}
	_, _, err := ParseS3URL(b.Directory)
	p.addAll("backups.directory", err)
	if len(b.Recipients) == 0 {
		p.add("backups.recipients", "missing; a backup leaves the node only encrypted, so give a public key from age-keygen")
	}
	if b.S3.Endpoint != "" {
		checkURL(p, "backups.s3.endpoint", b.S3.Endpoint, "https", "http")
	}
	if (b.S3.AccessKeyID == "") != (b.S3.SecretAccessKey == "") {
		p.add("backups.s3", "has only one of accessKeyID and secretAccessKey; give both")
	}
	if b.S3.CA != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(b.S3.CA)) {
		p.add("backups.s3.ca", "holds no certificate; give the PEM text, and not a file's name")
	}
}

// givesZeroBackupPeriod reports whether the file says `every: 0s`, which turns the schedule off, as opposed to giving no period.
func givesZeroBackupPeriod(file []byte) bool {
	var given struct {
		Backups struct {
			Every *metav1.Duration `json:"every"`
		} `json:"backups"`
	}
	_, _ = strictyaml.Decode(file, &given) // the file's mistakes are reported with its other fields
	return given.Backups.Every != nil && given.Backups.Every.Duration == 0
}

func (b Backups) check(p *problems) {
	if every := b.Every.Duration; every != 0 && every < shortestBackupPeriod {
		p.add("backups.every", "%s is too short; use at least %s", every, shortestBackupPeriod)
	}
	if b.Keep < 0 {
		p.add("backups.keep", "%d is too few; use at least 1", b.Keep)
	}
	b.checkBucket(p)
	if b.Directory != "" && b.Bucket() == "" {
		checkVolumePath(p, "backups.directory", b.Directory)
	}
	if IsClearedPath(b.Directory) {
		p.add("backups.directory", "%q is cleared by 'bootlet reset' or by a reboot; use one like %s", b.Directory, DefaultBackupDirectory)
	}
	before := len(*p)
	for i, text := range b.Recipients {
		_, err := ParseRecipient(text)
		p.addAll(itemPath("backups.recipients", i), err)
	}
	if len(*p) == before {
		_, err := ParseRecipients(b.Recipients)
		p.addAll("backups.recipients", err)
	}
}

// IsClearedPath reports whether a reset or a reboot deletes what is at that absolute path.
func IsClearedPath(name string) bool {
	cleared := []string{
		"/etc/kubernetes", "/opt/bootlet", "/run", "/var/run",
		"/var/lib/bootlet", "/var/lib/etcd", "/var/lib/kubelet", "/var/log/containers", "/var/log/pods",
	}
	return slices.ContainsFunc(cleared, func(dir string) bool { return strings.HasPrefix(path.Clean(name)+"/", dir+"/") })
}

// ParseRecipient reads an age public key. Its errors never repeat the text, which may be the secret key.
func ParseRecipient(text string) (age.Recipient, error) {
	text = strings.TrimSpace(text)
	if parsed, err := age.ParseRecipients(strings.NewReader(text)); err == nil && isOneLine(text) {
		return parsed[0], nil
	}
	switch {
	case strings.Contains(text, "AGE-SECRET-KEY-"):
		return nil, errors.New("that is a secret key; give its public key, which 'age-keygen -y' prints")
	case strings.HasPrefix(text, "ssh-"):
		return nil, errors.New("SSH keys are not supported; give a public key from age-keygen, which begins with age1")
	}
	return nil, errors.New("not an age public key; copy the whole of one from age-keygen, which begins with age1")
}

// ParseRecipients reads the age public keys to which one file is encrypted.
func ParseRecipients(texts []string) ([]age.Recipient, error) {
	if len(texts) > maxRecipients {
		return nil, fmt.Errorf("%d recipients are too many; give at most %d", len(texts), maxRecipients)
	}
	var recipients []age.Recipient
	for i, text := range texts {
		recipient, err := ParseRecipient(text)
		if err != nil {
			return nil, fmt.Errorf("recipient %d: %w", i+1, err)
		}
		if len(recipients) > 0 && isPostQuantum(recipient) != isPostQuantum(recipients[0]) {
			return nil, errors.New("age cannot mix post-quantum and classic keys; give keys of one kind")
		}
		recipients = append(recipients, recipient)
	}
	return recipients, nil
}

func isPostQuantum(recipient age.Recipient) bool {
	_, hybrid := recipient.(*age.HybridRecipient)
	return hybrid
}

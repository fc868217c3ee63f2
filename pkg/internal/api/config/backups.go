package config

import (
	"errors"
	"fmt"
	"path"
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
	if b.Directory != "" {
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

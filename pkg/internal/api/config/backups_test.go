package config

import (
	"strings"
	"testing"
	"time"

	"filippo.io/age"
)

func TestBackupSettings(t *testing.T) {
	classic, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	hybrid, err := age.GenerateHybridIdentity()
	if err != nil {
		t.Fatal(err)
	}
	public := classic.Recipient().String()
	sources := func(fields string) Sources {
		return Sources{Host: testHost(), File: save(t, header+"backups: {"+fields+"}")}
	}
	scheduled := sources("every: 6h, recipients: [" + public + "]")
	if got := mustResolve(t, scheduled).Backups; got.Keep != 7 || got.Directory != DefaultBackupDirectory {
		t.Errorf("got %+v", got)
	}
	for fields, want := range map[string]string{
		"every: 9s":                     "backups.every: 9s is too short",
		"every: -1h":                    "backups.every: -1h0m0s is too short",
		"keep: -1":                      "backups.keep:",
		"directory: backups":            "backups.directory:",
		"directory: /var/lib/bootlet/b": "cleared by 'bootlet reset'",
		"recipients: ['']":              "backups.recipients[0]: not an age public key",
		"recipients: [ssh-ed25519 AA]":  "SSH keys are not supported",

		"recipients: [" + public[:40] + "]":                                 "not an age public key",
		"recipients: [" + classic.String() + "]":                            "that is a secret key",
		"recipients: [" + public + ", " + hybrid.Recipient().String() + "]": "backups.recipients: age cannot mix",
	} {
		_, err := sources(fields).Resolve()
		if err == nil || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), classic.String()) {
			t.Errorf("got %v, want only %q", err, want)
		}
	}
}

func TestBackupsAreScheduledUnlessTheFileTurnsThemOff(t *testing.T) {
	for fields, want := range map[string]time.Duration{
		"": time.Hour, "every: null": time.Hour, "keep: 3": time.Hour, "every: 6h": 6 * time.Hour,
		"disabled: true": 0, "every: 0s": 0, "every: 6h, disabled: true": 0,
	} {
		got := mustResolve(t, Sources{Host: testHost(), File: save(t, header+"backups: {"+fields+"}")}).Backups.Schedule()
		if got.Disabled != (want == 0) || !got.Disabled && got.Every.Duration != want {
			t.Errorf("%q: got %+v", fields, got)
		}
	}
}

package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/s3"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// Buckets reads and writes backups by their location, which is a path or an s3:// URL.
// The zero value reaches every bucket as the environment says.
type Buckets struct {
	// Schedule has the server and the credential of its own bucket.
	Schedule config.Backups
}

// BucketsOf returns the Buckets for a command on this host. A credential in the environment overrides that of the node's schedule.
func BucketsOf(node nodestate.Node) Buckets {
	cluster, _ := node.Cluster() // only a control-plane node has a schedule
	if os.Getenv("AWS_ACCESS_KEY_ID") != "" {
		cluster.Backups.S3.AccessKeyID, cluster.Backups.S3.SecretAccessKey = "", ""
	}
	if os.Getenv("AWS_ENDPOINT_URL")+os.Getenv("AWS_ENDPOINT_URL_S3") != "" {
		cluster.Backups.S3.Endpoint, cluster.Backups.S3.Region = "", ""
	}
	return Buckets{cluster.Backups}
}

func isS3(location string) bool { return strings.HasPrefix(location, config.S3Scheme) }

// open returns the client for a URL's bucket, and the URL's key.
func (b Buckets) open(url string) (client *s3.Client, key string, err error) {
	bucket, key, err := config.ParseS3URL(url)
	if err != nil {
		return nil, "", err
	}
	var settings config.S3
	if own, _, _ := config.ParseS3URL(b.Schedule.Bucket()); own == bucket {
		settings = b.Schedule.S3
	}
	client, err = s3.New(bucket, settings)
	return client, key, err
}

// asPrefix returns the prefix of the keys that are in the "directory" key.
func asPrefix(key string) string {
	if key == "" {
		return ""
	}
	return strings.TrimSuffix(key, "/") + "/"
}

// Read is the function Read for a location.
func (b Buckets) Read(ctx context.Context, location string, keys Keys, snapshot io.Writer) (Contents, error) {
	if !isS3(location) {
		return Read(ctx, location, keys, snapshot)
	}
	client, key, err := b.open(location)
	if err != nil {
		return Contents{}, err
	}
	object, err := client.Get(ctx, key)
	if err != nil {
		return Contents{}, fmt.Errorf("cannot read the backup: %w", err)
	}
	defer func() { _ = object.Close() }()
	return read(location, object, keys, snapshot)
}

// Save is the function Save for a location. For a bucket it writes a temporary file first, so that a slow upload does not hold
// etcd's snapshot open.
func (b Buckets) Save(ctx context.Context, node nodestate.Node, location string, recipients []string) (Summary, error) {
	if !isS3(location) {
		return Save(ctx, node, location, recipients)
	}
	if len(recipients) == 0 {
		return Summary{}, hint.Errorf("a backup leaves the node only encrypted").Fix("pass --recipient, with a public key from age-keygen")
	}
	client, key, err := b.open(location)
	if err != nil {
		return Summary{}, err
	}
	if err := checkReplaceableObject(ctx, client, key); err != nil {
		return Summary{}, err
	}
	s, err := sourceOf(node).connect()
	if err != nil {
		return Summary{}, err
	}
	contents, err := s.saveWith(ctx, recipients, func(size int64, fill func(io.Writer) error) error {
		dir := b.Schedule.LocalDirectory()
		return withPendingFile(dir, func(dir string) error { return s.checkRoom(dir, size) }, fill, func(pending *fsutil.PendingFile) error {
			return client.Put(ctx, key, pending.File)
		})
	})
	if err != nil {
		return Summary{}, fmt.Errorf("%s was not written: %w", location, err)
	}
	return contents.Summary(location), nil
}

// checkReplaceableObject returns an error unless key is free or an earlier backup.
func checkReplaceableObject(ctx context.Context, client *s3.Client, key string) error {
	if key == "" || strings.HasSuffix(key, "/") {
		return hint.Errorf("%s is a prefix", client.URL(key)).Fix("name an object below it, such as %s", client.URL(key+"backup.tar.age"))
	}
	head, err := headOfObject(ctx, client, key)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil && !isEncryptedBackup(head) && !isPlainBackup(head) {
		return hint.Errorf("%s exists and is not a backup", client.URL(key)).Fix("name another object, or remove it first")
	}
	return err
}

func headOfObject(ctx context.Context, client *s3.Client, key string) ([]byte, error) {
	object, err := client.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	defer func() { _ = object.Close() }()
	return io.ReadAll(io.LimitReader(object, blockSize))
}

// Upload copies the series' newest encrypted backup among the local files to the schedule's bucket, unless it is there, and deletes
// the copies that the schedule does not keep. It returns when the newest copy was made, as far as it has found out.
func (s Series) Upload(ctx context.Context, settings config.Backups, files []string, now time.Time) (last time.Time, err error) {
	client, key, err := Buckets{settings}.open(settings.Bucket())
	if err != nil {
		return last, err
	}
	prefix := asPrefix(key)
	objects, err := client.List(ctx, prefix+s.prefix)
	if err != nil {
		return last, err
	}
	var copies []savedFile
	var copied []string
	for _, object := range objects {
		if made, ours := s.parseName(path.Base(object.Key)); ours {
			copies, copied = append(copies, savedFile{name: path.Base(object.Key), made: made}), append(copied, path.Base(object.Key))
		}
	}
	last, newest := s.Last(copied, now), s.LastEncrypted(files, now)
	if !newest.After(last) {
		return last, nil
	}
	name := s.Name(newest, true)
	if err := uploadFile(ctx, client, prefix+name, filepath.Join(settings.LocalDirectory(), name)); err != nil {
		return last, err
	}
	keep := scheduledRetention(settings)
	keep.budget = math.MaxInt64
	for _, old := range keep.toDelete(append(copies, savedFile{name: name, made: newest}), name) {
		// A credential may be allowed to add backups and not to delete them, so that a stolen one cannot destroy any.
		if err := client.Delete(ctx, prefix+old); err != nil && !errors.Is(err, fs.ErrPermission) {
			return newest, fmt.Errorf("an old backup was not deleted: %w", err)
		} else if err != nil {
			break
		}
	}
	return newest, nil
}

// uploadFile stores a file that is an encrypted backup, and no other.
func uploadFile(ctx context.Context, client *s3.Client, key, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if head, err := io.ReadAll(io.LimitReader(file, blockSize)); err != nil || !isEncryptedBackup(head) {
		return errors.Join(err, fmt.Errorf("%s is not an encrypted backup", path))
	}
	return client.Put(ctx, key, file)
}

// Package s3 reads and writes objects on an S3 server.
package s3

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

const (
	// stallTimeout ends a connection on which nothing moves. A transfer that is only slow goes on.
	stallTimeout = 30 * time.Second
	dialTimeout  = 10 * time.Second
	attempts     = 2
	// maxListed bounds the objects below one prefix.
	maxListed = 100_000
)

// Client is the client of one bucket. Its errors name the URL.
type Client struct {
	api    *minio.Client
	bucket string
}

// Object describes a stored object.
type Object struct {
	Key      string
	Size     int64
	Modified time.Time
}

// New returns a client for a bucket. What settings leave open comes from the variables and the credentials file of Amazon's tools.
// It does not connect yet.
func New(bucket string, settings config.S3) (*Client, error) {
	address := cmp.Or(settings.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com")
	server, err := url.Parse(address)
	if err != nil || server.Host == "" || server.Scheme != "https" && server.Scheme != "http" || server.User != nil || len(server.Path) > 1 {
		return nil, hint.Errorf("the S3 server's address is not a URL of a host alone").Fix("give one like https://s3.example.com")
	}
	credential := credentials.NewChainCredentials([]credentials.Provider{
		&credentials.Static{Value: credentials.Value{AccessKeyID: settings.AccessKeyID, SecretAccessKey: settings.SecretAccessKey}},
		&credentials.EnvAWS{}, &credentials.FileAWSCredentials{},
	})
	if value, err := credential.GetWithContext(nil); err != nil || value.AccessKeyID == "" {
		return nil, hint.Errorf("there is no credential for %s%s", config.S3Scheme, bucket).
			Fix("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and use 'sudo -E'; for the schedule, set backups.s3")
	}
	transport, err := newTransport(settings.CA)
	if err != nil {
		return nil, err
	}
	api, err := minio.New(server.Host, &minio.Options{
		Creds: credential, Secure: server.Scheme == "https", Transport: transport, MaxRetries: attempts,
		Region: cmp.Or(settings.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
	})
	return &Client{api: api, bucket: bucket}, err
}

// newTransport returns a transport that trusts the host's authorities, those in ca, and those of AWS_CA_BUNDLE.
func newTransport(ca string) (*http.Transport, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	roots.AppendCertsFromPEM([]byte(ca))
	if path := os.Getenv("AWS_CA_BUNDLE"); path != "" {
		if bundle, err := os.ReadFile(path); err != nil || !roots.AppendCertsFromPEM(bundle) {
			return nil, fmt.Errorf("AWS_CA_BUNDLE: %s: %w", path, cmp.Or(err, errors.New("it holds no certificate")))
		}
	}
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return stallConn{conn}, nil
	}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: dial, TLSClientConfig: &tls.Config{RootCAs: roots},
		DisableCompression: true, DisableKeepAlives: true,
	}, nil
}

// stallConn fails once it has neither read nor written for stallTimeout.
type stallConn struct{ net.Conn }

func (c stallConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout)) // the read reports a closed connection
	return c.Conn.Read(p)
}

func (c stallConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout)) // likewise
	return c.Conn.Write(p)
}

// URL returns the s3:// URL of a key.
func (c *Client) URL(key string) string { return config.S3Scheme + c.bucket + "/" + key }

// failed adds the URL to an error, and turns a missing object and a refusal into the errors of package fs.
func (c *Client) failed(key string, err error) error {
	switch {
	case err == nil:
		return nil
	case minio.ToErrorResponse(err).Code == minio.NoSuchKey:
		err = fs.ErrNotExist
	case minio.ToErrorResponse(err).Code == minio.AccessDenied:
		err = fs.ErrPermission
	}
	return fmt.Errorf("%s: %w", c.URL(key), err)
}

// Put stores a file. The object appears only once it is whole.
func (c *Client) Put(ctx context.Context, key string, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// Servers that are not Amazon's differ in which chunked signatures they accept. All check this digest.
	options := minio.PutObjectOptions{ContentType: "application/octet-stream", SendContentMd5: true, DisableContentSha256: true}
	_, err = c.api.PutObject(ctx, c.bucket, key, io.NewSectionReader(file, 0, info.Size()), info.Size(), options)
	return c.failed(key, err)
}

// Get opens an object.
func (c *Client) Get(ctx context.Context, key string) (io.ReadCloser, error) {
	body, _, _, err := minio.Core{Client: c.api}.GetObject(ctx, c.bucket, key, minio.GetObjectOptions{})
	return body, c.failed(key, err)
}

// List returns the objects whose keys begin with prefix, and have no further "/".
func (c *Client) List(ctx context.Context, prefix string) (objects []Object, err error) {
	for info := range c.api.ListObjectsIter(ctx, c.bucket, minio.ListObjectsOptions{Prefix: prefix}) {
		if info.Err != nil {
			return nil, c.failed(prefix, info.Err)
		} else if len(objects) == maxListed {
			return nil, hint.Errorf("%s has more than %d objects", c.URL(prefix), maxListed).Fix("give the backups a prefix of their own")
		}
		if !strings.HasSuffix(info.Key, "/") {
			objects = append(objects, Object{Key: info.Key, Size: info.Size, Modified: info.LastModified})
		}
	}
	return objects, ctx.Err()
}

// Delete removes an object.
func (c *Client) Delete(ctx context.Context, key string) error {
	return c.failed(key, c.api.RemoveObject(ctx, c.bucket, key, minio.RemoveObjectOptions{}))
}

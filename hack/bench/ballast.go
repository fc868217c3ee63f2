package main

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	certutil "k8s.io/client-go/util/cert"

	"github.com/bootlet/bootlet/hack/lab"
)

const (
	etcdAddress = "127.0.0.1:2379"
	etcdKeys    = "/etc/kubernetes/pki/etcd"

	// The API server reads nothing outside /registry. ballastEnd is the first key past the prefix.
	ballastPrefix = "/ballast/"
	ballastEnd    = "/ballast0"
	// ballastBytes is below etcd's limit of 1.5 MiB a request.
	ballastBytes = 1_000_000
)

// fillEtcd adds random values until the database has that many bytes, and returns how many values it then holds.
func fillEtcd(ctx context.Context, address, keyDir string, size int64) (values int64, err error) {
	conn, err := dialEtcd(address, keyDir)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	kv, maintenance, value := pb.NewKVClient(conn), pb.NewMaintenanceClient(conn), make([]byte, ballastBytes)
	for full := false; !full; {
		// A disk that stalls under this load makes etcd time a request out.
		err := lab.PollEvery(ctx, "etcd to take a value", time.Minute, apiPollInterval, func(ctx context.Context) error {
			status, statusErr := maintenance.Status(ctx, &pb.StatusRequest{})
			held, countErr := kv.Range(ctx, &pb.RangeRequest{Key: []byte(ballastPrefix), RangeEnd: []byte(ballastEnd), CountOnly: true})
			if err := errors.Join(statusErr, countErr); err != nil {
				return err
			}
			if values, full = held.Count, status.DbSize >= size; full {
				return nil
			}
			rand.Read(value)
			_, err := kv.Put(ctx, &pb.PutRequest{Key: fmt.Appendf(nil, "%s%06d", ballastPrefix, values), Value: value})
			return err
		})
		if err != nil {
			return 0, err
		}
	}
	return values, nil
}

func dialEtcd(address, keyDir string) (*grpc.ClientConn, error) {
	roots, rootsErr := certutil.NewPool(filepath.Join(keyDir, "ca.crt"))
	pair, pairErr := tls.LoadX509KeyPair(filepath.Join(keyDir, "healthcheck-client.crt"), filepath.Join(keyDir, "healthcheck-client.key"))
	if err := errors.Join(rootsErr, pairErr); err != nil {
		return nil, err
	}
	keys := credentials.NewTLS(&tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}})
	return grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(keys))
}

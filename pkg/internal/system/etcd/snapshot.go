package etcd

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/status"
)

// stallTimeout bounds the wait for each piece of a snapshot. The whole may take any time.
const stallTimeout = time.Minute

// Snapshot streams one member's database, and then its SHA-256, as etcdutl restores it.
type Snapshot struct {
	io.ReadCloser
	// Size counts the checksum too.
	Size int64
	// Revision is the member's revision just before the snapshot began. The snapshot is at least as new.
	Revision int64
	// Leaderless means that the member may be behind the others.
	Leaderless bool
	// Alarms are what else the member reports as wrong.
	Alarms []string
}

// Snapshot opens a snapshot of one member. It prefers a member that has a leader, and otherwise takes the one
// with the highest revision. The caller closes it.
func (c *Client) Snapshot(ctx context.Context) (Snapshot, error) {
	var address string
	var state *pb.StatusResponse
	err := c.onAnyMember(ctx, "give a snapshot", func(ctx context.Context, member *clientv3.Client) error {
		answer, err := memberStatus(ctx, member)
		if err != nil {
			return err
		}
		if answer.IsLearner {
			return rpctypes.ErrGRPCNotSupportedForLearner
		}
		if state == nil || answer.Leader != 0 || answer.Header.GetRevision() > state.Header.GetRevision() {
			address, state = strings.TrimPrefix(member.Endpoints()[0], "https://"), answer
		}
		if answer.Leader == 0 {
			return rpctypes.ErrNoLeader
		}
		return nil
	})
	if state == nil {
		return Snapshot{}, err
	}
	member, err := c.connect(address)
	if err != nil {
		return Snapshot{}, err
	}
	r := &snapshotReader{member: member}
	size, err := r.open(ctx)
	if err != nil {
		return Snapshot{}, errors.Join(err, r.Close())
	}
	return Snapshot{
		ReadCloser: r, Size: size, Revision: state.Header.GetRevision(), Leaderless: state.Leader == 0,
		Alarms: slices.DeleteFunc(state.Errors, func(text string) bool { return text == rpctypes.ErrNoLeader.Error() }),
	}, nil
}

// snapshotReader reads the gRPC stream itself, because the reader of etcd's client does not tell the size in advance.
type snapshotReader struct {
	member  *clientv3.Client
	cancel  context.CancelFunc
	stream  pb.Maintenance_SnapshotClient
	pending []byte
}

// open opens the stream, and returns the snapshot's size, which comes with the first piece.
func (r *snapshotReader) open(ctx context.Context) (size int64, err error) {
	ctx, r.cancel = context.WithCancel(ctx)
	if r.stream, err = pb.NewMaintenanceClient(r.member.ActiveConnection()).Snapshot(ctx, &pb.SnapshotRequest{}); err != nil {
		return 0, fmt.Errorf("etcd did not give a snapshot: %s", status.Convert(err).Message())
	}
	remaining, err := r.receive()
	if errors.Is(err, io.EOF) {
		return 0, errors.New("etcd gave an empty snapshot")
	}
	return int64(len(r.pending)) + remaining + sha256.Size, err
}

// receive reads the next piece into pending, and returns the number of the database's bytes that follow it.
func (r *snapshotReader) receive() (remaining int64, err error) {
	watchdog := time.AfterFunc(stallTimeout, r.cancel)
	piece, err := r.stream.Recv()
	switch stalled := !watchdog.Stop(); {
	case errors.Is(err, io.EOF):
		return 0, io.EOF
	case stalled:
		return 0, fmt.Errorf("etcd sent nothing of its snapshot for %s", stallTimeout)
	case err != nil:
		return 0, fmt.Errorf("etcd's snapshot broke off: %s", status.Convert(err).Message())
	}
	r.pending = piece.Blob
	return int64(piece.RemainingBytes), nil
}

func (r *snapshotReader) Read(p []byte) (int, error) {
	for len(r.pending) == 0 {
		if _, err := r.receive(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.pending)
	r.pending = r.pending[n:]
	return n, nil
}

func (r *snapshotReader) Close() error {
	r.cancel()
	return r.member.Close()
}

package etcd

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
)

// maxMemberRecord is far more than a member's ID, name and URLs take.
const maxMemberRecord = 4 << 10

// MemberScanner finds the members' IP addresses in an etcd database or snapshot that is written to it.
// It reads a stream, so that a backup's Secrets need not be unpacked to disk for it. A free page may add a removed member.
type MemberScanner struct {
	// Addresses are the IP addresses found so far, without duplicates.
	Addresses []string
	// tail is the end of what was written, where a record may have begun.
	tail []byte
}

// Write scans the next part of the database. It never fails.
func (s *MemberScanner) Write(p []byte) (int, error) {
	data := append(s.tail, p...)
	for at := 0; ; at++ {
		next := bytes.Index(data[at:], []byte(`{"id":`))
		if next < 0 {
			break
		}
		at += next
		s.addMember(data[:at], data[at:min(len(data), at+maxMemberRecord)])
	}
	s.tail = append(data[:0], data[max(0, len(data)-maxMemberRecord):]...)
	return len(p), nil
}

// addMember adds the addresses of the member at the start of value, if it is a record of the bucket "members":
// the member's ID in hex at the end of before, and then the member as JSON.
func (s *MemberScanner) addMember(before, value []byte) {
	afterID := bytes.TrimLeft(value[len(`{"id":`):], "0123456789")
	var member Member
	if !bytes.HasPrefix(afterID, []byte(`,"peerURLs":`)) || json.NewDecoder(bytes.NewReader(value)).Decode(&member) != nil ||
		!bytes.HasSuffix(before, strconv.AppendUint(nil, member.ID, 16)) {
		return
	}
	for _, address := range member.addresses() {
		if !slices.Contains(s.Addresses, address.String()) {
			s.Addresses = append(s.Addresses, address.String())
		}
	}
}

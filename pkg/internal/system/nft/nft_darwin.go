package nft

import (
	"errors"
	"net/netip"
)

// These let the commands that need no host build for macOS.

func SyncTunnelFilter(uint16, []netip.Addr) error { return errors.ErrUnsupported }
func RemoveTable(string) error                    { return errors.ErrUnsupported }
func DroppingTables() []string                    { return nil }
func CheckQueue() error                           { return errors.ErrUnsupported }

package assets

import "embed"

//go:embed systemd
var units embed.FS

// Unit returns a systemd unit or drop-in by its file name.
func Unit(name string) ([]byte, error) { return units.ReadFile("systemd/" + name) }

package kubeletconfig

import "github.com/bootlet/bootlet/pkg/internal/util/cmdline"

// Flags is cmdline.Flags.
type Flags = cmdline.Flags

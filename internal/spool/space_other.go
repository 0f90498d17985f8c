//go:build !linux && !darwin && !freebsd && !windows

package spool

import "math"

// FreeSpace is not known here, so no disk counts as full.
func FreeSpace(string) (int64, error) { return math.MaxInt64, nil }

//go:build !linux && !darwin && !freebsd && !windows

package spool

import "math"

// freeSpace is not known here, so diskLimit alone bounds the files.
func freeSpace(string) (int64, error) { return math.MaxInt64, nil }

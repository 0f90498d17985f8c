//go:build linux || darwin || freebsd

package spool

import "syscall"

// FreeSpace returns how many bytes the disk of a directory has left.
func FreeSpace(directory string) (int64, error) {
	var disk syscall.Statfs_t
	err := syscall.Statfs(directory, &disk)
	return int64(disk.Bavail) * int64(disk.Bsize), err //nolint:unconvert // the fields' types differ between systems
}

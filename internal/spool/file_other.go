//go:build !windows

package spool

import (
	"errors"
	"os"
)

func createTemporary(path string) (*os.File, error) {
	handle, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(path); err != nil {
		return nil, errors.Join(err, handle.Close())
	}
	return handle, nil
}

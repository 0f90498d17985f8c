package spool

import (
	"os"
	"syscall"
	"unsafe"
)

// deleteOnClose is FILE_FLAG_DELETE_ON_CLOSE. Windows cannot remove a file that is open.
const deleteOnClose = 0x04000000

func createTemporary(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL|deleteOnClose, 0o600)
}

var getDiskFreeSpace = syscall.NewLazyDLL("kernel32.dll").NewProc("GetDiskFreeSpaceExW")

// FreeSpace returns how many bytes the disk of a directory has left.
func FreeSpace(directory string) (free int64, err error) {
	name, err := syscall.UTF16PtrFromString(directory)
	if err != nil {
		return 0, err
	}
	if ok, _, err := getDiskFreeSpace.Call(uintptr(unsafe.Pointer(name)), uintptr(unsafe.Pointer(&free)), 0, 0); ok == 0 {
		return 0, err
	}
	return free, nil
}

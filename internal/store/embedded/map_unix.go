//go:build unix && !openbsd

package embedded

import (
	"strconv"
	"syscall"
)

// mapSize is how much address space the file gets at once. Mapping it anew as it grows has to wait for
// each reader, such as a backup. A 32-bit system has none to spare, and a limit must leave room for the rest of Caddy.
func mapSize() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_AS, &limit) != nil {
		return 0
	}
	return int(min(uint64(limit.Cur)/16, (strconv.IntSize/64)<<34)) //nolint:unconvert // the field's type differs between systems
}

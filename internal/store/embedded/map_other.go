//go:build !unix || openbsd

package embedded

// mapSize asks for no address space ahead, since Windows would make the file as large.
func mapSize() int { return 0 }

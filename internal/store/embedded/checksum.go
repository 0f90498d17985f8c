package embedded

import (
	"encoding/binary"
	"hash/crc32"
)

// Each value ends in a trailer, by which a record can be checked and placed without the tree around it:
//
//	table     1 byte
//	commit    5 bytes: the number of the commit that wrote it
//	checksum  4 bytes: the CRC-32C of the key and of all before it, XOR the salt
const (
	trailerSize  = 10
	checksumSize = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A salt is a random number that names a store and enters its checksums. Nobody outside knows it,
// so a repair cannot take a part of some sender's body for a record.
type salt uint32

const (
	// unchecked is the salt of a file from format 1, whose values have no trailer.
	unchecked salt = 0
	// identitySalt is for the record that holds the store's salt. Each format has its own.
	identitySalt salt = 2
)

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Update(uint32(len(key)), castagnoli, key), castagnoli, value)
}

// saltOf returns the salt that a stored record has if it is intact. The value must be long enough for a trailer.
func saltOf(key, stored []byte) salt {
	end := len(stored) - checksumSize
	return salt(checksum(key, stored[:end]) ^ binary.BigEndian.Uint32(stored[end:]))
}

// wrap returns a value as it is stored.
func (s salt) wrap(table tableID, commit uint64, key, value []byte) []byte {
	if s == unchecked {
		return value
	}
	stored := append(make([]byte, 0, len(value)+trailerSize), value...)
	stored = binary.BigEndian.AppendUint32(append(stored, byte(table), byte(commit>>32)), uint32(commit))
	return binary.BigEndian.AppendUint32(stored, checksum(key, stored)^uint32(s))
}

// unwrap is the reverse of wrap, and reports whether the record is intact.
func (s salt) unwrap(table tableID, key, stored []byte) (value []byte, commit uint64, intact bool) {
	if s == unchecked {
		return stored, 0, true
	}
	if table == noTable || tableOf(stored) != table || saltOf(key, stored) != s {
		return nil, 0, false
	}
	end := len(stored) - trailerSize
	return stored[:end:end], uint64(stored[end+1])<<32 | uint64(binary.BigEndian.Uint32(stored[end+2:])), true
}

// tableOf returns the table that a stored value claims, or noTable.
func tableOf(stored []byte) tableID {
	if len(stored) < trailerSize || stored[len(stored)-trailerSize] >= byte(tableCount) {
		return noTable
	}
	return tableID(stored[len(stored)-trailerSize])
}

package spool

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
)

// A file holds pieces under a key that exists only in memory, and has no name
// that outlives it. So nothing readable stays on disk, after a crash either.
type file struct {
	handle *os.File
	key    cipher.Block
	writer cipher.Stream
	size   int64
}

func (f *file) create(directory string) (err error) {
	var key [32]byte
	_, _ = rand.Read(key[:]) // it never fails
	if f.key, err = aes.NewCipher(key[:]); err != nil {
		return err
	}
	f.writer = f.newStream()
	if err := os.MkdirAll(directory, 0o700); err != nil {
		return err
	}
	f.handle, err = createTemporary(filepath.Join(directory, "body-"+rand.Text()))
	return err
}

// newStream needs no nonce, since the key encrypts one text.
func (f *file) newStream() cipher.Stream { return cipher.NewCTR(f.key, make([]byte, aes.BlockSize)) }

// append must not be called again after an error.
func (f *file) append(p *piece) error {
	sealed := piecePool.Get().(*piece)
	defer piecePool.Put(sealed)
	f.writer.XORKeyStream(sealed[:], p[:])
	if _, err := f.handle.Write(sealed[:]); err != nil {
		return err
	}
	f.size += pieceSize
	return nil
}

func (f *file) read(from *cursor, p []byte) error {
	if _, err := f.handle.ReadAt(p, from.inFile); err != nil {
		return fmt.Errorf("reading the body back from disk: %w", err)
	}
	if from.stream == nil {
		from.stream = f.newStream()
	}
	from.stream.XORKeyStream(p, p)
	from.inFile += int64(len(p))
	return nil
}

func (f *file) close() {
	if f.handle != nil {
		_ = f.handle.Close() // nothing in it is wanted
		f.handle, f.key, f.writer = nil, nil, nil
	}
}

package spool

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"sync"
)

// sealBuffers keep a flood of uploads from making as much garbage as goes to disk.
var sealBuffers = sync.Pool{New: func() any { return new([pieceSize]byte) }}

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
func (f *file) append(piece []byte) error {
	sealed := sealBuffers.Get().(*[pieceSize]byte)
	defer sealBuffers.Put(sealed)
	f.writer.XORKeyStream(sealed[:], piece)
	if _, err := f.handle.Write(sealed[:]); err != nil {
		return err
	}
	f.size += pieceSize
	return nil
}

// newReader returns a reader of all that was appended, or nil if that is nothing.
func (f *file) newReader() io.Reader {
	if f.size == 0 {
		return nil
	}
	return cipher.StreamReader{S: f.newStream(), R: io.NewSectionReader(f.handle, 0, f.size)}
}

func (f *file) close() {
	if f.handle != nil {
		_ = f.handle.Close() // nothing in it is wanted
		f.handle, f.key, f.writer = nil, nil, nil
	}
}

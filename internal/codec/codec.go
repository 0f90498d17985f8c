// Package codec is the format in which the stores keep records.
package codec

import "github.com/fxamacker/cbor/v2"

// Encoding and Decoding keep times exact, and let text hold any bytes, as a header may.
var (
	Encoding, _ = cbor.EncOptions{Time: cbor.TimeRFC3339NanoUTC}.UserBufferEncMode()
	Decoding, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: 1 << 24, MaxMapPairs: 1 << 24}.DecMode()
)

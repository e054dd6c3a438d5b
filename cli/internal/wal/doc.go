// Package wal is a write-ahead log on an object store. It knows bytes, and nothing of Pulumi.
//
// A log is a folder of numbered slots, each written once by create-if-absent. Slot 0 is the manifest. A
// [Writer] fills the slots after it, several at a time, and acknowledges only a prefix with no gap. Whoever
// takes the log over creates a fence in the first empty slot ([Log.Seal]), and the writer can then never
// acknowledge anything past it. fence.go has the steps.
//
// Every slot holds one segment. Integers are big-endian, and checksums are CRC-32C:
//
//	offset  size  field
//	     0     4  "PJWL"
//	     4     1  format: 1
//	     5     1  kind: 1 manifest, 2 manifest of a stream, 3 records, 4 fence
//	     6     2  zero
//	     8    16  epoch
//	    24    16  nonce of the process that wrote it
//	    40     8  slot
//	    48     8  highest slot that was acknowledged when this one was cut
//	    56     4  n, the payload's length
//	    60     4  checksum of bytes 0 to 59
//	    64     n  payload: the manifest, or records, each after its length in 4 bytes
//	  64+n     4  checksum of the payload
//
// On a store with appendable objects, the segments after the manifest are frames of one object, "stream", and
// sealing that object is the fence. The header has a checksum of its own so that a damaged length cannot
// pass for a last frame that was cut short.
package wal

package dedup

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// Parts returns the id's parts as people would write them, as far as an ID keeps that: a long one is only "sha256:"
// and its digest. The text is the producer's: escape it before it reaches a terminal.
func (id ID) Parts() (parts []string) {
	for len(id) > 0 {
		var part string
		part, id = id.firstPart()
		parts = append(parts, part)
	}
	return parts
}

func (id ID) firstPart() (text string, rest ID) {
	tag := id[0]
	take := func(skipped, length int) []byte {
		from, to := min(skipped, len(id)), min(skipped+length, len(id))
		rest = id[to:]
		return id[from:to]
	}
	switch {
	case tag <= tagText+maxPartLen:
		text = string(take(1, int(tag-tagText)))
	case tag == tagJSON && len(id) > 1:
		text = string(take(2, int(id[1])))
	case tag < tagUUID:
		text = "sha256:" + hex.EncodeToString(take(1, sha256.Size))
	case tag&^tagUpperCase == tagUUID:
		text = withDashes(hex.EncodeToString(take(1, 16)))
	default:
		text = hex.EncodeToString(take(1, int(tag&^tagUpperCase-tagHex)))
	}
	if tag >= tagHex+tagUpperCase {
		text = strings.ToUpper(text)
	}
	return text, rest
}

func withDashes(digits string) string {
	if len(digits) != 32 {
		return digits
	}
	return strings.Join([]string{digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]}, "-")
}

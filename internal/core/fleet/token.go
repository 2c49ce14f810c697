package fleet

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// A token is a UUID whose last eight digits are a checksum of the rest, with the
// run's seed. So a run knows its own tokens without keeping them.
const checksumDigits = 8

// token makes the run's nth.
func (id Identity) token(n int) string {
	b := sha256.Sum256(fmt.Appendf(nil, "%s/%s/%d", id.Owner, id.Seed, n))
	b[6] = b[6]&0x0f | 0x40 // version 4
	b[8] = b[8]&0x3f | 0x80 // the usual variant
	start := fmt.Sprintf("%x-%x-%x-%x-%x", b[0:4], b[4:6], b[6:8], b[8:10], b[10:12])
	return start + id.checksum(start)
}

// made reports whether a token is one of this run's.
func (id Identity) made(token string) bool {
	return len(token) > checksumDigits && strings.HasSuffix(token, id.checksum(token[:len(token)-checksumDigits]))
}

func (id Identity) checksum(start string) string {
	sum := sha256.Sum256([]byte(id.Seed + "/" + start))
	return fmt.Sprintf("%x", sum[:checksumDigits/2])
}

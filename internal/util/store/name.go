package store

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

const maxPlainName = 64

// Name returns a file stem for s that is safe on every system and that no other
// string gets, even where case is ignored. A short name of lower-case letters,
// digits, '-' and '_' is its own stem. Any other ends in '+' and a hash. A stem
// has no dot, and at most 100 bytes.
func Name(s string) string {
	plain := strings.Map(func(r rune) rune {
		switch {
		case 'a' <= r && r <= 'z', '0' <= r && r <= '9', r == '-':
			return r
		case 'A' <= r && r <= 'Z':
			return r - 'A' + 'a'
		default:
			return '_'
		}
	}, s)
	// A leading dash would make the file look like a flag to other programs.
	plain = strings.TrimLeft(plain, "-")
	plain = plain[:min(len(plain), maxPlainName)]
	if plain == s && s != "" && !isDevice(s) {
		return s
	}
	sum := sha256.Sum256([]byte(s))
	return plain + "+" + hex.EncodeToString(sum[:12])
}

// isDevice reports whether Windows takes the name for a device, whatever its
// extension.
func isDevice(name string) bool {
	switch strings.TrimRight(name, "0123456789") {
	case "con", "prn", "aux", "nul":
		return len(name) == 3
	case "com", "lpt":
		return len(name) == 4
	}
	return false
}

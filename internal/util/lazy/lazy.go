// Package lazy puts off work that would cost every run its time and memory at
// start-up, though few runs need it.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp returns a function that compiles a constant pattern at its first call.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

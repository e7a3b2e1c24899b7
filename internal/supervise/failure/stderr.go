package failure

import "strings"

// WithoutStderr returns a cause up to where it starts to quote the server's stderr.
func WithoutStderr(cause string) string {
	cause, _, _ = strings.Cut(cause, "; its stderr end")
	return cause
}

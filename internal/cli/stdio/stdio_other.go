//go:build !unix

package stdio

import "io"

// Polled leaves the streams as they are, where the runtime cannot poll a pipe.
func Polled(stdin io.Reader, stdout io.Writer) (in io.Reader, out io.Writer, restore func()) {
	return stdin, stdout, func() {}
}

// SingleThread does nothing, since a blocking read of stdin would hold up the only thread.
func SingleThread(io.Reader) {}

//go:build !unix

package main

import "io"

// polled leaves the streams as they are, where the runtime cannot poll a pipe.
func polled(stdin io.Reader, stdout io.Writer) (in io.Reader, out io.Writer, restore func()) {
	return stdin, stdout, func() {}
}

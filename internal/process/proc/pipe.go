package proc

import (
	"errors"
	"os"
)

// pipes holds one end of each of a child's standard streams.
type pipes struct{ stdin, stdout, stderr *os.File }

func openPipes() (ours, theirs pipes, err error) {
	var errIn, errOut, errErr error
	theirs.stdin, ours.stdin, errIn = os.Pipe()
	ours.stdout, theirs.stdout, errOut = os.Pipe()
	ours.stderr, theirs.stderr, errErr = os.Pipe()
	err = errors.Join(errIn, errOut, errErr)
	if err != nil {
		ours.close()
		theirs.close()
	}
	return ours, theirs, err
}

func (p pipes) close() {
	p.stdin.Close()
	p.stdout.Close()
	p.stderr.Close()
}

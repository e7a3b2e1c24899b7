package store

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/windows"
)

// rename tries for about a second, because Windows refuses to replace a file
// while a reader or a virus scanner has it open.
func rename(from, to string) error {
	for wait := time.Millisecond; ; wait *= 2 {
		err := os.Rename(from, to)
		busy := errors.Is(err, windows.ERROR_ACCESS_DENIED) || errors.Is(err, windows.ERROR_SHARING_VIOLATION)
		if !busy || wait > time.Second/2 {
			return err
		}
		time.Sleep(wait)
	}
}

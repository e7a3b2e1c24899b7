package store

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/windows"

	"github.com/hermes-mcp/hermes-mcp/internal/util/backoff"
)

// rename tries for about a second, because Windows refuses to replace a file
// while a reader or a virus scanner has it open.
func rename(from, to string) error {
	const attempts = 10
	for n := 1; ; n++ {
		err := os.Rename(from, to)
		busy := errors.Is(err, windows.ERROR_ACCESS_DENIED) || errors.Is(err, windows.ERROR_SHARING_VIOLATION)
		if !busy || n == attempts {
			return err
		}
		time.Sleep(backoff.Delay(time.Millisecond, time.Second, n))
	}
}

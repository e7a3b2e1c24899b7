// Package platform fits tests to the operating system that runs them. It imports only
// the standard library, so that the tests of any package can use it.
package platform

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// Unix skips a test on Windows. The reason says what it needs.
func Unix(t testing.TB, reason string) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix: " + reason)
	}
}

// Linux skips a test on every other system. The reason says what it needs.
func Linux(t testing.TB, reason string) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux: " + reason)
	}
}

// ResolveTempDir takes the links out of the temporary directory's path, which has one
// on macOS. Call it in TestMain where tests compare a path with a child's working directory.
func ResolveTempDir() {
	dir, err := filepath.EvalSymlinks(os.TempDir())
	if err == nil && dir != os.TempDir() {
		os.Setenv("TMPDIR", dir)
	}
}

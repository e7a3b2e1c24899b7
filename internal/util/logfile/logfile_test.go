package logfile

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestEachLineIsReadOnceAcrossRotations(t *testing.T) {
	for _, between := range []int{1, 3, 5} {
		w := Writer{Path: filepath.Join(t.TempDir(), "new", "log"), MaxBytes: 20}
		r := &Reader{Path: w.Path}
		var wrote, read []string
		for i := range 60 {
			wrote = append(wrote, fmt.Sprintf("%03d", i))
			if _, err := fmt.Fprintln(w, wrote[i]); err != nil {
				t.Fatal(err)
			}
			if (i+1)%between == 0 {
				lines, err := r.Next()
				read = append(read, lines...)
				if err != nil {
					t.Fatal(err)
				}
			}
		}
		kept, _ := (&Reader{Path: w.Path}).Next()
		if !slices.Equal(read, wrote) || !slices.Equal(kept, wrote[50:]) {
			t.Errorf("every %d lines: read %q, and %q are kept", between, read, kept)
		}
	}
}

func TestPartialLinesWaitAndTruncationStartsOver(t *testing.T) {
	w := Writer{Path: filepath.Join(t.TempDir(), "log"), MaxBytes: 100}
	r := &Reader{Path: w.Path}
	step := func(text string, want ...string) {
		t.Helper()
		_, _ = io.WriteString(w, text)
		if got, err := r.Next(); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	step("one\ntw", "one")
	step("o\n", "two")
	if err := os.Truncate(w.Path, 0); err != nil {
		t.Fatal(err)
	}
	step("new\n", "new")
}

package logfile

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestWriterIsPrivateAndRotates(t *testing.T) {
	f := Writer{Path: filepath.Join(t.TempDir(), "calls"), MaxBytes: 8}
	write := func(text string) {
		if _, err := f.Write([]byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(f.Path, []byte("one\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	write("two\n")
	write("three\n")
	if err := os.Rename(f.Path, f.Path+".moved"); err != nil {
		t.Fatal(err)
	}
	write("4\n")
	for suffix, want := range map[string]string{".1": "one\ntwo\n", ".moved": "three\n", "": "4\n"} {
		got, _ := os.ReadFile(f.Path + suffix)
		info, err := os.Stat(f.Path + suffix)
		if string(got) != want || err != nil || info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("calls%s holds %q: %v, %v", suffix, got, info, err)
		}
	}
}

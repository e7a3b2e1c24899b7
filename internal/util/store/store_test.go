package store

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q, %v; want %q", path, got, err, want)
	}
}

func wantOneFile(t *testing.T, dir string) {
	t.Helper()
	if files, err := os.ReadDir(dir); err != nil || len(files) != 1 {
		t.Errorf("the directory holds %v, %v; want one file", files, err)
	}
}

func symlink(t *testing.T, target, link string) {
	t.Helper()
	if err := os.Symlink(target, link); err != nil {
		t.Skip("no symbolic links:", err)
	}
}

func TestWriteIsPrivateAndTidy(t *testing.T) {
	for _, write := range []func(string, []byte) error{WriteFile, WriteCache} {
		dir := filepath.Join(t.TempDir(), "a", "b")
		path := filepath.Join(dir, "file")
		must(t, write(path, []byte("the first")))
		must(t, os.Chmod(path, 0o644))
		must(t, write(path, []byte("second")))
		wantContent(t, path, "second")
		wantOneFile(t, dir)
		for _, p := range []string{dir, path} {
			info, err := os.Stat(p)
			must(t, err)
			if runtime.GOOS != "windows" && info.Mode()&0o077 != 0 {
				t.Errorf("%s has mode %v", p, info.Mode())
			}
		}
	}
}

func TestFailedWriteLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "taken")
	must(t, WriteFile(filepath.Join(path, "kept"), []byte("kept")))
	if err := WriteFile(path, nil); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("replacing a directory gave %v", err)
	}
	wantOneFile(t, dir)
	wantContent(t, filepath.Join(path, "kept"), "kept")
}

func TestWriteFollowsLinks(t *testing.T) {
	dir := t.TempDir()
	at := func(path string) string { return filepath.Join(dir, filepath.FromSlash(path)) }
	must(t, os.MkdirAll(at("real/home"), 0o700))
	symlink(t, at("real/home"), at("home"))
	symlink(t, filepath.FromSlash("../target"), at("real/home/link"))
	symlink(t, at("home/link"), at("first"))
	for _, content := range []string{"through a dangling link", "through a live one"} {
		must(t, WriteFile(at("first"), []byte(content)))
		wantContent(t, at("real/target"), content)
	}

	symlink(t, "loop", at("loop"))
	if err := WriteFile(at("loop"), nil); err == nil {
		t.Error("a loop of links was written")
	}
}

func TestReadersSeeWholeFiles(t *testing.T) {
	const size = 1 << 16
	path := filepath.Join(t.TempDir(), "file")
	var wg sync.WaitGroup
	for writer := range byte(4) {
		wg.Go(func() {
			for range 25 {
				if err := WriteCache(path, bytes.Repeat([]byte{writer}, size)); err != nil {
					t.Error(err)
				}
				// Windows may refuse to open a file that is being replaced.
				if got, err := os.ReadFile(path); err == nil && (len(got) != size || bytes.Count(got, got[:1]) != size) {
					t.Error("read a torn file")
				}
			}
		})
	}
	wg.Wait()
}

func TestVersions(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	var got []string
	if err := Read(path, 2, &got); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	must(t, Write(path, 2, []string{"<a>"}))
	wantContent(t, path, `{"version":2,"data":["<a>"]}`+"\n")
	must(t, Read(path, 2, &got))

	for content, wantLater := range map[string]bool{
		`{"version":3,"data":["b"]}`:   true,
		`{"data":{"x":1},"version":3}`: true,
		`{"version":2,"data":["b",1]}`: false,
		`{"version":1,"data":["b"]}`:   false,
		`{"version":2,"data":null}`:    false,
		`{"version":2,"da`:             false,
		`{}`:                           false,
		``:                             false,
	} {
		must(t, os.WriteFile(path, []byte(content), 0o600))
		err := Read(path, 2, &got)
		_, later := errors.AsType[*VersionError](err)
		_, damaged := errors.AsType[*DamagedError](err)
		if later != wantLater || damaged == wantLater || !strings.Contains(err.Error(), path) {
			t.Errorf("%s gave %v", content, err)
		}
		if len(got) != 1 || got[0] != "<a>" {
			t.Errorf("after %s the value is %q", content, got)
		}
	}
}

func TestNamesAreSafeAndDistinct(t *testing.T) {
	long := strings.Repeat("x", 5000)
	safe := regexp.MustCompile(`^[a-z0-9_+][a-z0-9_+-]{0,99}$`)
	owners := map[string]string{}
	for _, s := range []string{
		"foo-bar", "foo_bar", "foo.bar", "foo bar", "Foo-Bar", Name("Foo-Bar"), "../x", `..\x`, ".", "..", "",
		"-rf", "rf", "é", "e\u0301", "\xff", "\x00", long + "a", long + "b",
	} {
		stem := Name(s)
		if other, taken := owners[stem]; taken || !safe.MatchString(stem) {
			t.Errorf("Name(%.20q) = %q, which is unsafe or belongs to %.20q", s, stem, other)
		}
		owners[stem] = s
	}
	for s, plain := range map[string]bool{"git-hub_2": true, "console": true, "com": true, "nul": false, "com1": false} {
		if (Name(s) == s) != plain {
			t.Errorf("Name(%q) = %q", s, Name(s))
		}
	}
}

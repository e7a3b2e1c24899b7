//go:build unix

package reload

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func write(name, text string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600))
}

func TestEveryWayToChangeAFileIsSeen(t *testing.T) {
	t.Chdir(t.TempDir())
	path, _ := filepath.Abs("home/config")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	seen, done := make(chan string, 100), make(chan error)
	go func() {
		done <- watch(ctx, func() []string { return []string{path} }, func() {
			text, _ := os.ReadFile(path)
			seen <- string(text)
		})
	}()
	step := func(want string, errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
		for got := "nothing yet"; got != want; {
			select {
			case got = <-seen:
			case <-ctx.Done():
				t.Fatalf("never saw %q", want)
			}
		}
	}
	step("")
	step("created", write(path, "created"))
	step("renamed", write("draft", "renamed"), os.Rename("draft", path))
	step("new directory", os.Rename("home", "old"), write(path, "new directory"))
	step("in it", write(path, "in it"))
	step("linked", write("v1/file", "linked"), os.Symlink("v1", "data"), os.Remove(path), os.Symlink("../data/file", path))
	step("target", write("v1/file", "target"))
	step("swapped", write("v2/file", "swapped"), os.Symlink("v2", "next"), os.Rename("next", "data"))
	step("", os.Remove(path), os.Symlink("config", path))
	cancel()
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func TestAFileMadeJustAfterAReadIsSeen(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "home", "config")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var seen []byte
	err := watch(ctx, func() []string { return []string{path} }, func() {
		if seen, _ = os.ReadFile(path); seen != nil {
			cancel()
			return
		}
		// The first event keeps the second unread until dir is no longer watched.
		if err := errors.Join(write(filepath.Join(dir, "other"), ""), write(path, "late")); err != nil {
			t.Error(err)
		}
	})
	if err != nil || string(seen) != "late" {
		t.Errorf("saw %q, %v", seen, err)
	}
}

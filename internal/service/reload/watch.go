package reload

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// debounce is how long files must be left alone before they are read.
	debounce = 250 * time.Millisecond
	maxLinks = 40
)

// watch calls changed once at first, and then whenever the files that paths returns
// have changed and settled, until ctx ends. A directory among them stands for the
// names in it.
//
// It watches directories, since an editor saves by renaming over a file, and the
// file may not be there yet.
func watch(ctx context.Context, paths func() []string, changed func()) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	defer watcher.Close()
	settled := time.NewTimer(debounce)
	defer settled.Stop()
	var names, whole map[string]bool
	for {
		select {
		case <-ctx.Done():
			return nil
		case event := <-watcher.Events:
			if name := filepath.Clean(event.Name); names[name] || whole[filepath.Dir(name)] {
				settled.Reset(debounce)
			}
		case <-watcher.Errors: // Any error means that events were lost.
			settled.Reset(debounce)
		case <-settled.C:
			// Watches are updated before the files are read, so that no change is missed,
			// and again after, since a config can name more files.
			before, _, err := updateWatches(watcher, paths())
			if err != nil {
				return err
			}
			changed()
			if names, whole, err = updateWatches(watcher, paths()); err != nil {
				return err
			}
			// What is watched only now may have changed since it was read, and the
			// unread events of a directory that is no longer watched are lost.
			if !maps.Equal(before, names) {
				settled.Reset(debounce)
			}
		}
	}
}

// updateWatches watches what decides the content of paths. It returns the names whose events
// matter, and the directories in which all do.
func updateWatches(watcher *fsnotify.Watcher, paths []string) (names, whole map[string]bool, err error) {
	names, whole = map[string]bool{}, map[string]bool{}
	dirs := map[string]bool{}
	for _, path := range paths {
		for _, name := range followLinks(path) {
			dir := filepath.Dir(name)
			names[name], names[dir], dirs[dir] = true, true, true
			if info, err := os.Lstat(name); err == nil && info.IsDir() {
				whole[name], dirs[name] = true, true
			}
		}
	}
	for _, dir := range watcher.WatchList() {
		if !dirs[dir] {
			_ = watcher.Remove(dir) // The watch of a deleted directory is gone already.
		}
	}
	for dir := range dirs {
		// A link on the way may lie in a directory that we can enter and not read.
		if err := watcher.Add(dir); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			return nil, nil, fmt.Errorf("%s: %w", dir, err)
		}
	}
	return names, whole, nil
}

// followLinks follows an absolute path, and returns each link on the way, and then the
// file or the first name that is missing.
func followLinks(path string) (names []string) {
	for len(names) < maxLinks {
		at := filepath.VolumeName(path) + string(filepath.Separator)
		parts := strings.Split(strings.TrimPrefix(path, at), string(filepath.Separator))
		for i, part := range parts {
			at = filepath.Join(at, part)
			info, err := os.Lstat(at)
			if err == nil && info.Mode()&fs.ModeSymlink != 0 {
				target, _ := os.Readlink(at)
				if !filepath.IsAbs(target) {
					target = filepath.Join(filepath.Dir(at), target)
				}
				names, path = append(names, at), filepath.Join(target, filepath.Join(parts[i+1:]...))
				break
			}
			if err != nil || i == len(parts)-1 {
				return append(names, at)
			}
		}
	}
	return names
}

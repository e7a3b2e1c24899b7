// Package store keeps state in files that are private, replaced atomically and
// marked with the version of their format.
package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// maxLinks bounds a chain of symbolic links, as the kernel does.
const maxLinks = 40

// WriteFile replaces the file at path with one that only its owner can read, and
// makes any missing directories. Readers see the old content or the new, even
// after a power cut. If path is a symbolic link, its target is replaced.
func WriteFile(path string, data []byte) error { return replace(path, data, true) }

// WriteCache is [WriteFile] without the wait for the disk, for a file that can be
// rebuilt if a power cut damages it.
func WriteCache(path string, data []byte) error { return replace(path, data, false) }

func replace(path string, data []byte, durable bool) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("save %s: %w", path, err)
		}
	}()
	target, err := follow(path)
	if err != nil {
		return err
	}
	dir := filepath.Dir(target)
	temp, err := os.CreateTemp(dir, ".tmp-*")
	if err != nil {
		return err
	}
	_, err = temp.Write(data)
	if err == nil && durable {
		err = temp.Sync()
	}
	err = errors.Join(err, temp.Close())
	if err == nil {
		err = rename(temp.Name(), target)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
		return err
	}
	if durable {
		syncDir(dir)
	}
	return nil
}

// follow returns the file that path leads to, which need not exist, and makes
// its directory.
func follow(path string) (string, error) {
	for range maxLinks {
		// Nothing is cleaned before the links are resolved: "link/.." is not ".".
		dir, name := filepath.Split(path)
		if dir == "" {
			dir = "."
		}
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return "", err
		}
		dir, err := filepath.EvalSymlinks(dir)
		if err != nil {
			return "", err
		}
		path = filepath.Join(dir, name)
		if info, err := os.Lstat(path); err != nil || info.Mode()&fs.ModeSymlink == 0 {
			return path, nil
		}
		path, err = os.Readlink(path)
		if err != nil {
			return "", err
		}
		if !filepath.IsAbs(path) {
			path = dir + string(filepath.Separator) + path
		}
	}
	return "", errors.New("too many levels of symbolic links")
}

// syncDir makes a rename durable where the file system can. The new content is
// in place either way, so a failure is not reported.
func syncDir(dir string) {
	if d, err := os.Open(dir); err == nil {
		_ = d.Sync()
		_ = d.Close()
	}
}

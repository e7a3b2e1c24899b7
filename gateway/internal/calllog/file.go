package calllog

import (
	"errors"
	"os"

	"github.com/gofrs/flock"
)

// A File is a private log file that other processes may be writing too. It is
// opened for each write, and so follows a rotation by any of them or by logrotate.
type File struct {
	Path string
	// MaxBytes is the size at which it is renamed to Path.1.
	MaxBytes int64
}

func (f File) Write(p []byte) (int, error) {
	if err := f.makeRoom(len(p)); err != nil {
		return 0, err
	}
	file, err := os.OpenFile(f.Path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Mode().Perm() != 0o600 {
		_ = file.Chmod(0o600) // another user's file is that user's choice
	}
	n, err := file.Write(p)
	return n, errors.Join(err, file.Close())
}

func (f File) makeRoom(n int) error {
	if !f.overflows(n) {
		return nil
	}
	// If two writers both rotated, the old log would be replaced by an empty one.
	lock := flock.New(f.Path + ".lock")
	defer lock.Close()
	if locked, err := lock.TryLock(); err == nil && !locked || !f.overflows(n) {
		return nil
	}
	return os.Rename(f.Path, f.Path+".1")
}

// overflows is never true of a link, such as /dev/stderr, or of a pipe.
func (f File) overflows(n int) bool {
	info, err := os.Lstat(f.Path)
	return err == nil && info.Mode().IsRegular() && info.Size() > 0 && info.Size()+int64(n) > f.MaxBytes
}

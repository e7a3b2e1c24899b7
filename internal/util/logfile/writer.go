package logfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const private = 0o600

// A Writer appends to a private file, which other processes may be writing too. It
// opens the file for each write, and so follows a rotation by any of them or by
// logrotate, and costs an idle log no descriptor.
type Writer struct {
	Path string
	// MaxBytes, if positive, is the size at which the file is renamed to Path.1.
	MaxBytes int
}

// Write appends p in one piece. It makes the file's directory if need be.
func (w Writer) Write(p []byte) (int, error) {
	w.rotateIfFull(len(p))
	const flags = os.O_WRONLY | os.O_APPEND | os.O_CREATE
	file, err := os.OpenFile(w.Path, flags, private)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(filepath.Dir(w.Path), 0o700)
		if err == nil {
			file, err = os.OpenFile(w.Path, flags, private)
		}
	}
	if err != nil {
		return 0, err
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Mode().Perm() != private {
		_ = file.Chmod(private) // another user's file is that user's choice
	}
	n, err := file.Write(p)
	return n, errors.Join(err, file.Close())
}

func (w Writer) rotateIfFull(n int) {
	if !w.overflows(n) {
		return
	}
	// If two writers both rotated, the second would replace the old log with an
	// almost empty one. Whoever finds the lock taken leaves it to the holder.
	lock := flock.New(w.Path + ".lock")
	defer lock.Close()
	if locked, err := lock.TryLock(); (locked || err != nil) && w.overflows(n) {
		// Windows refuses while the file is being read. The next write tries again.
		_ = os.Rename(w.Path, w.Path+rotatedSuffix)
	}
}

// overflows is never true of a link, such as /dev/stderr, or of a pipe.
func (w Writer) overflows(n int) bool {
	info, err := os.Lstat(w.Path)
	return err == nil && w.MaxBytes > 0 && info.Mode().IsRegular() &&
		info.Size() > 0 && info.Size()+int64(n) > int64(w.MaxBytes)
}

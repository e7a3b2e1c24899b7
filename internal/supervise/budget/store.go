package budget

import (
	"errors"
	"io"
	"os"
	"sync"
)

// maxOnDisk bounds the files of one Budget, in bytes.
const maxOnDisk int64 = 4 << 30

var errDiskLimit = errors.New("4 GiB are in temporary files already")

// A Store keeps bytes for a client: in memory while its account has room, and otherwise
// in a temporary file. They do not make the account full, since reading would not free
// them. A nil Store is empty.
type Store struct {
	account *Account

	mu   sync.Mutex
	held int
	file *os.File
	// What was appended and not skipped lies from start to size.
	start, size int64
	closed      bool
}

// NewStore returns an empty Store, which must be closed.
func (a *Account) NewStore() *Store { return &Store{account: a} }

// Hold counts bytes that the caller keeps in memory, if there is room for them.
func (s *Store) Hold(bytes int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || !s.account.tryChange(usage{memory: bytes}) {
		return false
	}
	s.held += bytes
	return true
}

// Release undoes Hold.
func (s *Store) Release(bytes int) {
	s.mu.Lock()
	bytes = min(bytes, s.held)
	s.held -= bytes
	s.mu.Unlock()
	s.account.change(usage{memory: -bytes})
}

// Append adds all the parts to the file, or none of them.
func (s *Store) Append(parts ...[]byte) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b, end := s.account.budget, s.size
	for _, part := range parts {
		end += int64(len(part))
	}
	reserved := end - s.size
	defer func() {
		if err != nil {
			b.onDisk.Add(-reserved)
		}
	}()
	if b.onDisk.Add(reserved) > maxOnDisk {
		return errDiskLimit
	}
	if s.file == nil {
		s.file, err = createTemp(b.Dir)
		if err != nil {
			return err
		}
	}
	w := io.NewOffsetWriter(s.file, s.size)
	for _, part := range parts {
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	s.size = end
	return nil
}

// createTemp returns a file that has no name, where the system allows that, so that
// nobody can open it and a crash leaves nothing behind.
func createTemp(dir string) (*os.File, error) {
	if dir != "" {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
	}
	f, err := os.CreateTemp(dir, "unread-")
	if err == nil {
		_ = os.Remove(f.Name()) // Otherwise Close does.
	}
	return f, err
}

// Write is Append as an [io.Writer].
func (s *Store) Write(p []byte) (int, error) {
	if err := s.Append(p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Size returns how much has been appended.
func (s *Store) Size() int {
	if s == nil {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return int(s.size - s.start)
}

// Skip leaves out the first bytes that were appended, if there are that many.
func (s *Store) Skip(bytes int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.start = min(s.start+int64(bytes), s.size)
	return s.size >= int64(bytes)
}

// Reader reads what has been appended.
func (s *Store) Reader() io.Reader {
	s.mu.Lock()
	defer s.mu.Unlock()
	return io.NewSectionReader(s.file, s.start, s.size-s.start)
}

// Close frees the memory and the file.
func (s *Store) Close() {
	if s == nil {
		return
	}
	s.mu.Lock()
	held, file, size := s.held, s.file, s.size
	s.held, s.file, s.start, s.size, s.closed = 0, nil, 0, 0, true
	s.mu.Unlock()
	s.account.change(usage{memory: -held})
	if file != nil {
		_ = file.Close()
		_ = os.Remove(file.Name())
		s.account.budget.onDisk.Add(-size)
	}
}

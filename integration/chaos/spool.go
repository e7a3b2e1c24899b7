package chaos

import (
	"bufio"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"sync"
)

// A spool keeps records on disk until the run is over. It is safe for concurrent use.
type spool[T any] struct {
	mu      sync.Mutex
	file    *os.File
	buffer  *bufio.Writer
	encoder *gob.Encoder
	err     error
}

// newSpool returns a spool that lasts as long as the stage. Its errors show when it is read.
func newSpool[T any](st *stage) *spool[T] {
	s := &spool[T]{}
	if s.file, s.err = os.CreateTemp(st.dir, "spool"); s.err == nil {
		s.buffer = bufio.NewWriter(s.file)
		s.encoder = gob.NewEncoder(s.buffer)
		st.undo = append(st.undo, func() { _ = s.file.Close() })
	}
	return s
}

func (s *spool[T]) add(record T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = s.encoder.Encode(record)
	}
}

// each gives f the records so far, oldest first.
func (s *spool[T]) each(f func(T)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return s.err
	}
	if err := s.buffer.Flush(); err != nil {
		return err
	}
	decoder := gob.NewDecoder(io.NewSectionReader(s.file, 0, 1<<62))
	for {
		var record T
		if err := decoder.Decode(&record); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		f(record)
	}
}

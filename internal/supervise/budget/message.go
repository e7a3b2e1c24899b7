package budget

import (
	"fmt"
	"io"
	"slices"
	"time"
)

const (
	// ChunkSize is the most that is written to a client at once.
	ChunkSize = 1 << 20
	// maxSmall is the size of the largest message that is not worth a file.
	maxSmall = 32 << 10
	// overhead is about what a message costs beyond its bytes.
	overhead = 160
	// stallAfter is how long a client may take over a chunk before it counts as having
	// stopped. That matters only for a message that can be kept nowhere.
	stallAfter = 2 * time.Second
)

// A Message is on its way to a client. Its bytes are Head, Body, Rest, the file of Store
// and Tail in a row, so that a large result is written from where it lies.
type Message struct {
	Account *Account
	// Optional lets the message be dropped if the account has no room.
	Optional bool

	Head, Body []byte
	Rest       [][]byte
	// Store, which may be nil, holds Rest. It is closed with the message.
	Store *Store
	Tail  string

	counted usage
}

// Size returns the number of bytes.
func (m *Message) Size() int {
	size := len(m.Head) + len(m.Body) + m.Store.Size() + len(m.Tail)
	for _, part := range m.Rest {
		size += len(part)
	}
	return size
}

func (m *Message) usage() usage {
	u := usage{unread: m.Size() + overhead, memory: len(m.Head) + len(m.Body) + overhead}
	if u.memory > maxSmall || m.Store != nil {
		u.large = 1
	}
	return u
}

// Keep prepares a reply, which may have to wait long. If it is large and the account has
// no room, it moves to a file: its call was sent before its size was known, and a client
// that is slow cannot yet be told from one that has stopped. Where no file can be written
// it stays in memory, unless the client has stopped reading. Keep then releases it, and
// returns an error that says why.
func (m *Message) Keep() error {
	u := m.usage()
	if u.large == 0 || m.Store != nil {
		return nil
	}
	if m.Account.tryChange(u) {
		m.counted = u
		return nil
	}
	// The account is full from now on, and not only once the file is written.
	m.count()
	store := m.Account.NewStore()
	err := store.Append(m.Head, m.Body)
	if err == nil {
		freed := len(m.Head) + len(m.Body)
		m.Head, m.Body, m.Store = nil, nil, store
		m.counted.memory -= freed
		m.Account.change(usage{memory: -freed})
		return nil
	}
	store.Close()
	if !m.Account.stalled() {
		return nil
	}
	m.Release()
	return fmt.Errorf("the client has stopped reading, its budget is used up, and no file could take it: %w", err)
}

// count charges the account once. It reports false if the message is to be dropped.
func (m *Message) count() bool {
	if m.counted != (usage{}) {
		return true
	}
	u := m.usage()
	if !m.Optional {
		m.Account.change(u)
	} else if !m.Account.tryChange(u) {
		return false
	}
	m.counted = u
	return true
}

// Release frees the message, and leaves it empty.
func (m *Message) Release() {
	m.Account.change(m.counted.negated())
	m.Store.Close()
	*m = Message{}
}

func (m *Message) writeTo(w Sink) (err error) {
	write := func(part []byte) {
		for chunk := range slices.Chunk(part, ChunkSize) {
			if err != nil {
				return
			}
			_, err = w.Write(chunk)
			if m.counted.large > 0 {
				m.Account.progressed()
			}
		}
	}
	write(m.Head)
	write(m.Body)
	for _, part := range m.Rest {
		write(part)
	}
	if left := m.Store.Size(); left > 0 {
		// The buffer is held for as long as a client stalls, and is not counted.
		for file, buf := m.Store.Reader(), make([]byte, 2*maxSmall); left > 0 && err == nil; left -= len(buf) {
			buf = buf[:min(left, len(buf))]
			_, err = io.ReadFull(file, buf)
			write(buf)
		}
	}
	if err == nil && m.Tail != "" {
		_, err = w.WriteString(m.Tail)
	}
	return err
}

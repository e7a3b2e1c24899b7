package faults

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"io"
	"os"
	"sync"
)

// A Board is a file through which faults are switched on and off in front of a server that is
// running, in this process or another. Name it in [Plan.Board]. It need not exist yet.
type Board string

// A notice is one line of a board. One without a fault withdraws the earlier one with its id.
type notice struct {
	ID    string `json:"id"`
	Fault *Fault `json:"fault,omitempty"`
}

// Inject adds a fault until remove is called. The server notices at its next message or start.
// A kind that acts at the start also acts then, on the start that is running.
func (b Board) Inject(f Fault) (remove func() error, err error) {
	if err := f.validate(); err != nil {
		return nil, err
	}
	id := rand.Text()
	if err := b.post(notice{ID: id, Fault: &f}); err != nil {
		return nil, err
	}
	return func() error { return b.post(notice{ID: id}) }, nil
}

func (b Board) post(n notice) error { return appendLine(string(b), []byte(encode(n)+"\n")) }

// A boardReader follows a board for an injector.
type boardReader struct {
	board Board

	mu     sync.Mutex
	offset int64
	armed  map[string]*armed
}

// follow arms and disarms what has been posted since it last looked, and returns what is new.
func (r *boardReader) follow(in *injector) (fresh []*armed) {
	if r.board == "" {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	notices := r.unread()
	withdrawn := map[string]bool{}
	for _, n := range notices {
		withdrawn[n.ID] = n.Fault == nil
	}
	for _, n := range notices {
		if !withdrawn[n.ID] {
			r.armed[n.ID] = in.arm(*n.Fault, n.ID)
			fresh = append(fresh, r.armed[n.ID])
		} else if a := r.armed[n.ID]; a != nil {
			in.disarm(a)
			delete(r.armed, n.ID)
		}
	}
	return fresh
}

// unread returns the whole lines that are new. A board that cannot be read has none.
func (r *boardReader) unread() (notices []notice) {
	info, err := os.Stat(string(r.board))
	if err != nil || info.Size() <= r.offset {
		return nil
	}
	file, err := os.Open(string(r.board))
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.NewSectionReader(file, r.offset, info.Size()-r.offset))
	data = data[:bytes.LastIndexByte(data, '\n')+1]
	r.offset += int64(len(data))
	for line := range bytes.Lines(data) {
		var n notice
		if json.Unmarshal(line, &n) == nil {
			notices = append(notices, n)
		}
	}
	return notices
}

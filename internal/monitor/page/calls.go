package page

import (
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/monitor/history"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

const (
	// keptCalls are held in memory and filtered, and at most shownCalls of them sent.
	keptCalls  = 10_000
	shownCalls = 200
)

// calls are the latest entries of the histories. They are read only while a page asks for them.
type calls struct {
	mu     sync.Mutex
	reader history.Reader
	// kept is in the order of ending, so that a slow call is not buried under those that began
	// after it. read counts all that have been in it.
	kept []call
	read int
}

type call struct {
	// ID lets the page keep a row that it has drawn.
	ID     int       `json:"id"`
	Failed bool      `json:"failed,omitempty"`
	Ended  time.Time `json:"ended"`
	Gist   string    `json:"gist,omitempty"`
	// ArgumentsText stands for the entry's Arguments, whose large numbers a script would round.
	ArgumentsText string `json:"argumentsText,omitempty"`
	history.Entry
}

type callList struct {
	// Off says that there is no history.
	Off bool `json:"off,omitempty"`
	// List is newest first, and More counts the older ones that also match.
	List []call `json:"list"`
	More int    `json:"more,omitempty"`
	// Read changes when there is anything new.
	Read int `json:"read"`
}

func (p *page) calls(w http.ResponseWriter, r *http.Request) {
	query, files := r.URL.Query(), p.Source.Histories()
	list, err := p.recent.find(files, history.Filter{Words: words(query.Get("q")), Failed: query.Has("failed")}, query.Get("read"))
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	case list == nil:
		w.WriteHeader(http.StatusNoContent)
	default:
		list.Off = len(files) == 0
		reply(w, list)
	}
}

// find returns nil if nothing has come since the list whose Read is given.
func (c *calls) find(files []string, filter history.Filter, read string) (*callList, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entries, err := c.reader.Next(files...)
	c.add(entries)
	if err != nil || read == strconv.Itoa(c.read) {
		return nil, err
	}
	list := &callList{List: []call{}, Read: c.read}
	for _, each := range slices.Backward(c.kept) {
		switch {
		case !filter.Match(&each.Entry):
		case len(list.List) < shownCalls:
			list.List = append(list.List, each)
		default:
			list.More++
		}
	}
	return list, nil
}

func (c *calls) add(entries []history.Entry) {
	if len(entries) == 0 {
		return
	}
	for _, e := range entries[max(len(entries)-keptCalls, 0):] {
		c.read++
		arguments := printable.Line(string(e.Arguments))
		ended := e.Time.Add(time.Duration(e.Millis * float64(time.Millisecond)))
		e.Raw, e.Arguments = "", nil
		c.kept = append(c.kept, call{ID: c.read, Failed: e.Failed(), Ended: ended, Gist: gist(e.Cause), ArgumentsText: arguments, Entry: e})
	}
	slices.SortStableFunc(c.kept, func(a, b call) int { return a.Ended.Compare(b.Ended) })
	c.kept = slices.Delete(c.kept, 0, max(len(c.kept)-keptCalls, 0))
}

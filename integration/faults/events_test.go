package faults

import (
	"bytes"
	"testing"
)

func FuzzEvents(f *testing.F) {
	f.Add([]byte("event: endpoint\r\ndata: /x\r\n\r\n: comment\n\n"))
	f.Add([]byte("id: 1\ndata: {\ndata: }\n\ndata: cut"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		if end := endOfEvent(stream, 0); end >= 0 {
			parseEvent(stream[:end])
			// Resuming as a response does, after all but the last byte, finds the same end.
			if early, resumed := endOfEvent(stream[:end-1], 0), endOfEvent(stream, max(0, end-3)); early >= 0 || resumed != end {
				t.Errorf("the event ends at %d, but also at %d and %d", end, early, resumed)
			}
		}
		wrapped := event(stream)
		name, data := parseEvent(wrapped)
		if endOfEvent(wrapped, 0) != len(wrapped) || name != "message" || !bytes.Equal(data, []byte(oneLine(string(stream)))) {
			t.Errorf("%q came back as %q", stream, data)
		}
	})
}

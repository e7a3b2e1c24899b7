package faults

import (
	"bytes"
	"slices"
)

// event wraps a frame as a server-sent event.
func event(frame []byte) []byte {
	if bytes.ContainsAny(frame, "\r\n") {
		frame = []byte(oneLine(string(frame)))
	}
	return slices.Concat([]byte("event: message\ndata: "), frame, []byte("\n\n"))
}

// endOfEvent returns the offset after the first empty line at or past from, or -1.
func endOfEvent(stream []byte, from int) int {
	for {
		i := bytes.IndexByte(stream[from:], '\n')
		if i < 0 {
			return -1
		}
		from += i + 1
		for _, blank := range []string{"\n", "\r\n"} {
			if bytes.HasPrefix(stream[from:], []byte(blank)) {
				return from + len(blank)
			}
		}
	}
}

// parseEvent returns the name of an event and a copy of its data.
func parseEvent(raw []byte) (name string, data []byte) {
	var lines [][]byte
	for line := range bytes.Lines(raw) {
		field, value, _ := bytes.Cut(bytes.TrimRight(line, "\r\n"), []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "event":
			name = string(value)
		case "data":
			lines = append(lines, value)
		}
	}
	return name, bytes.Join(lines, []byte("\n"))
}

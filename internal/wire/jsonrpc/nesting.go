package jsonrpc

import "bytes"

const whitespace = " \t\r\n"

// A Nesting follows JSON that arrives in pieces, by quotes and brackets alone.
type Nesting struct {
	Depth    int
	InString bool
	escaped  bool // the last piece ended in the middle of an escape
}

// Pass reads until the outermost bracket closes, and returns what is left.
func (n *Nesting) Pass(text []byte) (rest []byte) {
	for len(text) > 0 {
		if n.InString {
			text = n.passString(text)
			continue
		}
		c := text[0]
		text = text[1:]
		switch c {
		case '"':
			n.InString = true
		case '{', '[':
			n.Depth++
		case '}', ']':
			n.Depth--
			if n.Depth == 0 {
				return text
			}
		}
	}
	return nil
}

func (n *Nesting) passString(text []byte) (rest []byte) {
	if n.escaped {
		n.escaped = false
		return text[1:]
	}
	body, rest, quoted := bytes.Cut(text, []byte(`"`))
	escapes := (len(body)-len(bytes.TrimRight(body, `\`)))%2 == 1
	n.InString, n.escaped = !quoted || escapes, !quoted && escapes
	return rest
}

// A Closure tells when a text that grows has become a whole object, for peers
// that do not mark its end. It looks only when the text ends in a brace, and at
// no byte twice.
type Closure struct {
	nesting Nesting
	size    int // of the text when it was last given
	passed  int // how much of it nesting has read
}

// Reached takes all the text so far, in any parts, and reports whether what is
// new in it has closed an object.
func (c *Closure) Reached(parts ...[]byte) bool {
	before, last := c.size, parts[len(parts)-1]
	c.size = 0
	for _, part := range parts {
		c.size += len(part)
	}
	added := last[max(len(last)-(c.size-before), 0):]
	if !bytes.HasSuffix(bytes.TrimRight(added, whitespace), []byte("}")) || !IsObject(parts[0]) {
		return false
	}
	offset := 0
	for _, part := range parts {
		for rest := part[min(max(c.passed-offset, 0), len(part)):]; len(rest) > 0; {
			rest = c.nesting.Pass(rest)
		}
		offset += len(part)
	}
	c.passed = offset
	return c.nesting == Nesting{}
}

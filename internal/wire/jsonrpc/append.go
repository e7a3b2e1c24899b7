package jsonrpc

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
)

// envelope is room for the fixed text of a message, and the framing after it.
const envelope = 64

// AppendRequest appends a request. Empty params are left out. Like the other
// Append functions it copies raw values as they are, and adds no line break.
func AppendRequest(dst []byte, id json.RawMessage, method string, params json.RawMessage) []byte {
	dst = slices.Grow(dst, envelope+len(id)+len(method)+len(params))
	return appendCall(appendID(dst, id), method, params)
}

// AppendNotification appends a notification. Empty params are left out.
func AppendNotification(dst []byte, method string, params json.RawMessage) []byte {
	dst = slices.Grow(dst, envelope+len(method)+len(params))
	return appendCall(append(dst, `{"jsonrpc":"2.0"`...), method, params)
}

// AppendResult appends a successful response. An empty result becomes {}.
func AppendResult(dst []byte, id, result json.RawMessage) []byte {
	dst = slices.Grow(dst, envelope+len(id)+len(result))
	dst = append(appendID(dst, id), `,"result":`...)
	if len(result) == 0 {
		return append(dst, "{}}"...)
	}
	return append(append(dst, result...), '}')
}

// AppendError appends an error response. An empty id becomes null, and empty
// data is left out.
func AppendError(dst []byte, id json.RawMessage, code int64, message string, data json.RawMessage) []byte {
	dst = append(appendID(dst, id), `,"error":{"code":`...)
	dst = append(strconv.AppendInt(dst, code, 10), `,"message":`...)
	dst = AppendQuote(dst, message)
	if len(data) > 0 {
		dst = append(append(dst, `,"data":`...), data...)
	}
	return append(dst, "}}"...)
}

func appendID(dst []byte, id json.RawMessage) []byte {
	dst = append(dst, `{"jsonrpc":"2.0","id":`...)
	if len(id) == 0 {
		return append(dst, "null"...)
	}
	return append(dst, id...)
}

func appendCall(dst []byte, method string, params json.RawMessage) []byte {
	dst = AppendQuote(append(dst, `,"method":`...), method)
	if len(params) > 0 {
		dst = append(append(dst, `,"params":`...), params...)
	}
	return append(dst, '}')
}

// Flatten turns CR and LF into spaces, in place. Valid JSON has them only between
// tokens, so its meaning stays.
func Flatten(data []byte) {
	for _, c := range [...]byte{'\n', '\r'} {
		for rest := data; ; {
			i := bytes.IndexByte(rest, c)
			if i < 0 {
				break
			}
			rest[i] = ' '
			rest = rest[i+1:]
		}
	}
}

// Array returns the array of the elements, which must be valid.
func Array[E ~[]byte](elements ...E) json.RawMessage {
	out := json.RawMessage("[")
	for i, element := range elements {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, element...)
	}
	return append(out, ']')
}

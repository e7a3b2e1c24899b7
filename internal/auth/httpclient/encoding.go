package httpclient

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
)

// decode undoes a response's Content-Encoding, which net/http does only where it
// has asked for gzip itself. A name that is no compression, such as "utf-8", is ignored.
//
// An encoding that we cannot read fails the body alone, since the status still counts.
func decode(resp *http.Response) {
	if resp.ContentLength == 0 {
		return
	}
	for _, header := range resp.Header["Content-Encoding"] {
		for name := range strings.SplitSeq(strings.ToLower(header), ",") {
			body := resp.Body
			switch name := strings.TrimSpace(name); name {
			case "gzip", "x-gzip":
				resp.Body = &lazyBody{body, sync.OnceValues(func() (io.Reader, error) { return gzip.NewReader(body) })}
				resp.Uncompressed = true
			case "br", "zstd", "deflate", "compress":
				resp.Body = &lazyBody{body, func() (io.Reader, error) { return nil, unreadable(name) }}
			default:
				continue
			}
			resp.ContentLength = -1
		}
	}
	if resp.Uncompressed {
		resp.Header.Del("Content-Encoding")
	}
}

func unreadable(encoding string) error {
	return &failure.Error{
		Class: failure.BadReply, Err: fmt.Errorf("the response has the Content-Encoding %s, and only gzip can be read", encoding),
		Next: "Take Accept-Encoding out of the entry's headers, or have the server honour it.",
	}
}

// A lazyBody opens its reader at the first read, since a stream's first bytes may
// come long after its headers.
type lazyBody struct {
	io.Closer
	open func() (io.Reader, error)
}

func (b *lazyBody) Read(p []byte) (int, error) {
	r, err := b.open()
	if err != nil {
		return 0, err
	}
	return r.Read(p)
}

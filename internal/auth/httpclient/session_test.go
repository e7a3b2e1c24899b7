package httpclient

import (
	"compress/gzip"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
)

// setsCookie sets the cookie in the query, and shows those that it was sent.
func setsCookie(w http.ResponseWriter, r *http.Request) {
	if r.URL.RawQuery != "" {
		w.Header().Set("Set-Cookie", r.URL.RawQuery)
	}
	fmt.Fprint(w, r.Header.Get("Cookie"))
}

func TestCookiesStayWithTheirSessionAndOrigin(t *testing.T) {
	url, other := serve(t, setsCookie), serve(t, setsCookie)
	c := open(t, config.Server{URL: url, Headers: map[string]string{"Cookie": "key=mine"}}, nil)
	session := c.HTTP(nil)
	answers(t, session, url+"?node=1", "key=mine")
	answers(t, session, url+"?key=theirs", "key=mine; node=1")
	answers(t, session, other+"?node=3", "")
	answers(t, session, url+"?node=2", "key=mine; node=1")
	answers(t, session, url+"?node=;Max-Age=0", "key=mine; node=2")
	answers(t, session, url, "key=mine")
	answers(t, session, other, "node=3")
	answers(t, c.HTTP(nil), other, "")
}

func TestEndlessCookiesDoNotOutgrowAHeader(t *testing.T) {
	url := serve(t, setsCookie)
	session := open(t, config.Server{URL: url}, nil).HTTP(nil)
	answers(t, session, url+"?node=1", "")
	for range 20 {
		_, err := post(session, url+"?"+rand.Text()+"="+strings.Repeat("x", 500))
		must(t, err)
	}
	_, err := post(session, url+"?node=2")
	must(t, err)
	if sent, err := post(session, url); err != nil || len(sent) > maxCookieBytes || !strings.HasPrefix(sent, "node=2; ") {
		t.Errorf("sent %d bytes, starting with %.20q; %v", len(sent), sent, err)
	}
}

func TestContentEncoding(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		encoding := r.URL.Path[1:]
		w.Header().Set("Content-Encoding", encoding)
		if !strings.HasSuffix(strings.ToLower(encoding), "gzip") {
			fmt.Fprint(w, "text")
			return
		}
		zipped := gzip.NewWriter(w)
		fmt.Fprint(zipped, "text")
		if r.URL.RawQuery == "stream" {
			_, _ = zipped.Flush(), http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}
		zipped.Close()
	})
	for _, headers := range []map[string]string{nil, {"Accept-Encoding": "gzip, br"}} {
		client := open(t, config.Server{URL: url, Headers: headers}, nil).HTTP(nil)
		for _, encoding := range []string{"gzip", "X-GZIP", "identity", "utf-8"} {
			answers(t, client, url+"/"+encoding, "text")
		}
		_, err := post(client, url+"/br")
		if failure.Of(err).Class != failure.BadReply || !strings.Contains(err.Error(), "Content-Encoding br") {
			t.Errorf("got %v, want a bad reply that names the encoding", err)
		}

		resp, err := client.Get(url + "/gzip?stream")
		must(t, err)
		start := make([]byte, len("text"))
		if _, err := io.ReadFull(resp.Body, start); err != nil || string(start) != "text" {
			t.Errorf("the open stream gave %q, %v", start, err)
		}
		resp.Body.Close()
	}
}

func TestUserAgent(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.UserAgent()) })
	c := open(t, config.Server{URL: url}, nil)
	for _, client := range []*http.Client{c.HTTP(nil), c.Plain(), ForService(nil, os.Getenv, nil)} {
		answers(t, client, url, "hermes-mcp/devel")
	}
	answers(t, open(t, config.Server{URL: url, Headers: map[string]string{"user-agent": "mine"}}, nil).HTTP(nil), url, "mine")
}

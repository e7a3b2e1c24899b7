package sample

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image/png"
	"net/http"
	"net/http/httptest"
	"strings"
)

// A request has the parts of a Messages request that the model reads.
type request struct {
	Tools    []struct{ Name string }
	Messages []struct{ Content []block }
}

type block struct {
	Type, Text string
	IsError    bool `json:"is_error"`
	Content    []block
	Source     struct{ Data []byte }
}

// Model starts a mock of Anthropic's Messages API. Its model calls the first tool with a bad
// argument, calls it again when it is told of the failure, and then describes the image it got.
func Model() *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req request
		if err := json.NewDecoder(r.Body).Decode(&req); err != nil || len(req.Tools) == 0 || len(req.Messages) == 0 {
			http.Error(w, fmt.Sprint("it needs tools and messages: ", err), http.StatusBadRequest)
			return
		}
		content, stop := req.answer()
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id":"msg_1","type":"message","role":"assistant","content":[%s],"stop_reason":%q}`, content, stop)
	}))
}

func (r *request) answer() (content, stopReason string) {
	call := func(size int) (string, string) {
		return fmt.Sprintf(`{"type":"tool_use","id":"call_%d","name":%q,"input":{"size":%d}}`, len(r.Messages), r.Tools[0].Name, size), "tool_use"
	}
	if len(r.Messages) == 1 {
		return call(-1)
	}
	text := "I was shown no chart."
	for _, result := range r.Messages[len(r.Messages)-1].Content {
		for _, b := range result.Content {
			if result.IsError && strings.Contains(b.Text, "negative size") {
				return call(64)
			}
			if chart, err := png.DecodeConfig(bytes.NewReader(b.Source.Data)); err == nil && b.Type == "image" {
				text = fmt.Sprintf("The chart is %d pixels wide.", chart.Width)
			}
		}
	}
	return fmt.Sprintf(`{"type":"text","text":%q}`, text), "end_turn"
}

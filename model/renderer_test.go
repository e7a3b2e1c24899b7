package model_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/model"
)

// TestRender reads "render [max=N]" with a result, and "fail" with an error's text.
func TestRender(t *testing.T) {
	c := &messages.Catalog{Utilities: []messages.Tool{
		{Name: "mcp__other__read_resource", Server: "other", Original: "read_resource"},
		{Name: "mcp__s__read_resource", Server: "s", Original: "read_resource"},
	}}
	datadriven.RunTest(t, "testdata/render", func(t *testing.T, d *datadriven.TestData) string {
		var r model.Renderer
		if d.Cmd == "fail" {
			return r.Render(nil, messages.Result{}, errors.New(d.Input))
		}
		d.MaybeScanArgs(t, "max", &r.MaxChars)
		return r.Render(c, messages.Result{Server: "s", Raw: []byte(d.Input), IsError: jsontest.Get(d.Input, "isError").Bool()}, nil)
	})
}

func TestRenderSavesMedia(t *testing.T) {
	r := model.Renderer{MediaDir: filepath.Join(t.TempDir(), "new")}
	out := r.Render(nil, messages.Result{Raw: []byte(`{"content":[
		{"type":"image","mimeType":"image/jpeg","data":"aGk="},
		{"type":"image","mimeType":"../x","data":"aGk="},
		{"type":"audio","data":"aGk="},
		{"type":"resource","resource":{"uri":"file:///../a.pdf","mimeType":"application/pdf","blob":"aGk="}},
		{"type":"image","data":"!"}]}`)}, nil)
	lines := strings.Split(jsontest.Get(out, "result").Str, "\n")
	stem := filepath.Join(r.MediaDir, "mcp_8f434346648f6b96df89")
	for i, want := range []string{
		"MEDIA:" + stem + ".jpg", "MEDIA:" + stem + ".png", "MEDIA:" + stem + ".ogg",
		"[MCP resource saved to " + stem + "_a.pdf; mimeType: application/pdf; bytes: 2]",
		"[MCP image not saved; reason: its data is not base64]",
	} {
		if lines[i] != want {
			t.Errorf("got %s, want %s", lines[i], want)
		}
	}
	for _, ending := range []string{".jpg", ".png", ".ogg", "_a.pdf"} {
		if data, err := os.ReadFile(stem + ending); string(data) != "hi" {
			t.Errorf("%s holds %q: %v", ending, data, err)
		}
	}

	r.MaxMediaBytes = 3
	r.Render(nil, messages.Result{Raw: []byte(`{"content":[{"type":"image","data":"bmV3"}]}`)}, nil)
	if files, _ := os.ReadDir(r.MediaDir); len(files) != 1 {
		t.Errorf("%d files are left", len(files))
	}
}

func FuzzRender(f *testing.F) {
	f.Add(`{"content":[{"type":"text","text":"1"},{"type":"resource","resource":{"blob":""}}],"structuredContent":1,"_meta":{"a/b":"\udb40\udc41"}}`, false)
	f.Add(`{"messages":[{"role":"user","content":"x"}]}`, true)
	f.Fuzz(func(t *testing.T, raw string, isError bool) {
		out := model.Renderer{MaxChars: 50}.Render(nil, messages.Result{Raw: []byte(raw), IsError: isError}, nil)
		if !json.Valid([]byte(out)) || jsontest.Get(out, "result").Exists() == jsontest.Get(out, "error").Exists() {
			t.Errorf("got %s", out)
		}
	})
}

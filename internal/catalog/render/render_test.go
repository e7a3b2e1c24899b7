package render

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestVisible(t *testing.T) {
	const scotland = "\U0001F3F4\U000E0067\U000E0062\U000E0073\U000E0063\U000E0074\U000E007F"
	for in, want := range map[string]string{
		"a\U000E0041\U000E007Fb":                                    "ab",
		scotland + "\U000E0041":                                     scotland,
		"\xf3\xa0\U000E0041\x81\x81":                                "\uFFFD\uFFFD",
		blackFlag + strings.Repeat("\U000E0061", 20) + "\U000E007F": blackFlag,
	} {
		if got := Visible(in); got != want {
			t.Errorf("Visible(%+q) = %+q, want %+q", in, got, want)
		}
	}
	if got := VisibleJSON([]byte(`{"k\uDB40\uDC41": ["\"\u00e9", 1e400]}`)); string(got) != `{"k":["\"\u00e9",1e400]}` {
		t.Errorf("got %s", got)
	}
}

func TestTruncate(t *testing.T) {
	const s = "äbcdefghïj"
	if got := Truncate(s, 10); got != s {
		t.Errorf("got %q", got)
	}
	if got := Truncate(s, 5); got != "äb\n\n... [MCP RESULT TRUNCATED - 5 chars omitted out of 10 total] ...\n\nhïj" {
		t.Errorf("got %q", got)
	}
}

func TestFileName(t *testing.T) {
	for uri, want := range map[string]string{
		"file:///a/my%20report.csv?v=1/2":      "my_report.csv",
		"x://h/..%2F..%2Fetc%2Fpasswd":         "passwd.pdf",
		`C:\a\b:$(c).txt`:                      "b___c_.txt",
		"a/b\x00\n.c":                          "b.c",
		"a/..":                                 "resource.pdf",
		"a" + strings.Repeat("é", 200) + ".gz": "a" + strings.Repeat("é", 73) + ".gz",
	} {
		if got := fileName(uri, "application/PDF; x=1"); got != want {
			t.Errorf("fileName(%q) = %q, want %q", uri, got, want)
		}
	}
}

func TestDecode(t *testing.T) {
	for _, encoded := range []string{"+/8=", "+/8", "-_8", "+/\r\n8=\n", "data:image/png;base64,+/8="} {
		if got, err := decode(encoded); string(got) != "\xfb\xff" {
			t.Errorf("decode(%q) = %q, %v", encoded, got, err)
		}
	}
	for want, encoded := range map[string]string{
		"no data": "", "not base64": "!!", "over the limit": strings.Repeat("!", maxFileBytes/3*4+8),
	} {
		if _, err := decode(encoded); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func encode(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

func TestOldestFilesGoFirst(t *testing.T) {
	dir := t.TempDir()
	foreign := filepath.Join(dir, "holiday.png")
	if err := os.WriteFile(foreign, make([]byte, 100), 0o600); err != nil {
		t.Fatal(err)
	}
	paths := []string{foreign}
	for _, data := range []string{"first", "other", "third"} {
		// Dates in the future show that a result's own files stay, however old.
		date := time.Now().Add(time.Duration(len(paths)) * time.Hour)
		if err := os.Chtimes(paths[len(paths)-1], date, date); err != nil {
			t.Fatal(err)
		}
		m := Media{Dir: dir, MaxBytes: 12}
		path, _, err := m.save(encode(data), ".png")
		if err != nil {
			t.Fatal(err)
		}
		m.Trim()
		paths = append(paths, path)
	}
	for i, path := range paths {
		if _, err := os.Stat(path); (err != nil) != (i == 1) {
			t.Errorf("file %d: %v", i, err)
		}
	}
}

func TestOneResultCannotOverfillTheCache(t *testing.T) {
	m := Media{Dir: t.TempDir(), MaxBytes: 8}
	for i, data := range []string{"first", "first", "other"} {
		if _, _, err := m.save(encode(data), ".png"); (err != nil) != (i == 2) {
			t.Errorf("block %d: %v", i, err)
		}
	}
}

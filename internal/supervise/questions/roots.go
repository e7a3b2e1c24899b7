package questions

import (
	"encoding/json"
	"net/url"
	"path/filepath"
	"strings"
)

type root struct {
	URI  string `json:"uri"`
	Name string `json:"name,omitempty"`
}

// Roots returns the result of roots/list. A URI is kept as it is, and a directory
// becomes a file URI.
func Roots(roots []string) json.RawMessage {
	list := make([]root, len(roots))
	for i, r := range roots {
		list[i] = rootOf(r)
	}
	result, _ := json.Marshal(map[string][]root{"roots": list}) // strings always encode
	return result
}

func rootOf(dir string) root {
	if strings.Contains(dir, "://") && !filepath.IsAbs(dir) {
		return root{URI: dir}
	}
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	// On Windows, C:\x is file:///C:/x and \\host\x is file://host/x.
	u := url.URL{Scheme: "file", Path: filepath.ToSlash(dir)}
	if share, ok := strings.CutPrefix(u.Path, "//"); ok {
		u.Host, u.Path, _ = strings.Cut(share, "/")
	}
	u.Path = "/" + strings.TrimPrefix(u.Path, "/")
	return root{URI: u.String(), Name: filepath.Base(dir)}
}

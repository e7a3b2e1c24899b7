package render

import (
	"cmp"
	"mime"
	"net/url"
	"path"
	"strings"
	"unicode"
)

const (
	maxNameBytes      = 150
	maxExtensionBytes = 16
)

// fileName returns the last part of a URI, made safe for any file system or shell.
func fileName(uri, mimeType string) string {
	if end := strings.IndexAny(uri, "?#"); end >= 0 {
		uri = uri[:end]
	}
	if unescaped, err := url.PathUnescape(uri); err == nil {
		uri = unescaped
	}
	name := strings.Map(func(r rune) rune {
		switch {
		case unicode.IsLetter(r) || unicode.IsDigit(r) || r == '.' || r == '-':
			return r
		case unicode.IsControl(r):
			return -1
		}
		return '_'
	}, uri[strings.LastIndexAny(uri, `/\`)+1:])
	name = cmp.Or(strings.Trim(name, "."), "resource")

	ext := path.Ext(name)
	if ext == "" || len(ext) > maxExtensionBytes {
		ext = cmp.Or(extension(mimeType), ".bin")
	}
	name = strings.TrimSuffix(name, ext)
	return strings.ToValidUTF8(name[:min(len(name), maxNameBytes-len(ext))], "") + ext
}

// extension returns the usual ending for a MIME type, or nothing. It does not ask
// package mime, whose answer differs between machines and can be ".jfif".
func extension(mimeType string) string {
	mimeType, _, _ = mime.ParseMediaType(mimeType)
	switch mimeType {
	case "image/png", "image/gif", "image/webp", "image/bmp", "image/tiff", "image/avif", "image/heic",
		"audio/wav", "audio/ogg", "audio/opus", "audio/flac", "audio/aac", "audio/webm", "audio/mp3",
		"video/mp4", "video/webm", "application/pdf", "application/json", "application/zip", "text/csv":
		return "." + path.Base(mimeType)
	case "image/jpeg", "image/jpg":
		return ".jpg"
	case "image/svg+xml":
		return ".svg"
	case "audio/mpeg":
		return ".mp3"
	case "audio/mp4":
		return ".m4a"
	case "audio/x-wav", "audio/wave":
		return ".wav"
	case "text/plain":
		return ".txt"
	}
	return ""
}

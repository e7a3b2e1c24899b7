package render

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
)

// Providers refuse a whole request for one image that is too large, or for too many.
const (
	maxImages       = 20
	maxEncodedImage = 5 << 20
)

// An Image is one that a model can be shown.
type Image struct {
	// Type is the MIME type of the data, whatever the server called it.
	Type string
	// Data is in standard base64.
	Data string
}

// Images are those of one result, in order.
type Images []Image

// attach adds an image, and returns the note that stands for it in the text. It reports false
// if providers would refuse the image, or if the list is nil.
func (list *Images) attach(encoded string) (text string, ok bool) {
	if list == nil || len(*list) == maxImages {
		return "", false
	}
	data, err := decode(encoded)
	if err != nil || base64.StdEncoding.EncodedLen(len(data)) > maxEncodedImage {
		return "", false
	}
	kind := http.DetectContentType(data)
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind) {
		return "", false
	}
	*list = append(*list, Image{Type: kind, Data: base64.StdEncoding.EncodeToString(data)})
	return note(fmt.Sprintf("MCP image %d is attached", len(*list))), true
}

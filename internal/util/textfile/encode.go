package textfile

import (
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

var lineEnd = lazy.Regexp(`\r\r\n|\r\n|\r|\n`)

// Encode returns text, which came from [Decode], in the encoding of original and with
// its byte-order mark and line ends.
func Encode(text string, original []byte) []byte {
	wide := wideEncoding(original)
	if wide != nil {
		original, _ = wide.NewDecoder().Bytes(original) // Decode has accepted it.
	}
	old, marked := strings.CutPrefix(string(original), "\ufeff")
	if strings.Contains(old, "\r") {
		text = withLineEnds(text, old)
	}
	if marked {
		text = "\ufeff" + text
	}
	data := []byte(text)
	if wide != nil {
		data, _ = wide.NewEncoder().Bytes(data) // Every character has a wide form.
	}
	return data
}

// withLineEnds gives each line of text the end that it has in old, and a new line the commonest.
func withLineEnds(text, old string) string {
	ends, counts := map[string][]string{}, map[string]int{}
	commonest, from := "\n", 0
	for _, at := range lineEnd().FindAllStringIndex(old, -1) {
		line, end := old[from:at[0]], old[at[0]:at[1]]
		ends[line], from = append(ends[line], end), at[1]
		counts[end]++
		if counts[end] > counts[commonest] {
			commonest = end
		}
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		line, ended := strings.CutSuffix(line, "\n")
		out.WriteString(line)
		if own := ends[line]; ended && len(own) > 0 {
			out.WriteString(own[0])
			ends[line] = own[1:]
		} else if ended {
			out.WriteString(commonest)
		}
	}
	return out.String()
}

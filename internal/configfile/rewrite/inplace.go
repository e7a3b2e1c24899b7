package rewrite

import (
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

// The edits of this file change the fewest bytes that they can, so that another edit
// can take them back exactly. Where they cannot, they fall back on Set.

// yamlPlain is a text that every YAML parser reads as text without quotes.
var yamlPlain = lazy.Regexp(`^[A-Za-z/][\w./@ -]*$`)

// SetText changes the text at path, and keeps its kind of quotes if it can.
func (d *Document) SetText(text string, path ...string) error {
	return d.inParent(path, func(d *Document, path []string) error { return d.setText(text, path) })
}

func (d *Document) setText(text string, path []string) error {
	if d.Root.At(path...).Kind == document.Scalar {
		if at, ok := d.locate(path); ok {
			spellings := []string{quote(text)}
			switch first := d.Text[at.Start]; {
			case first == '\'':
				spellings = slices.Insert(spellings, 0, "'"+text+"'")
			case first != '"' && yamlPlain().MatchString(text) && !isYAMLKeyword(text):
				spellings = slices.Insert(spellings, 0, text)
			}
			for i, spelling := range spellings {
				spellings[i] = d.Text[:at.Start] + spelling + d.Text[at.End:]
			}
			if d.accept(d.Root.With(document.Text(text), path...), spellings...) {
				return nil
			}
		}
	}
	return d.Set(document.Text(text), path...)
}

// ReplaceFirst puts texts in place of the first n items of the list at path, which
// need not exist. The other items keep their spelling and their comments.
func (d *Document) ReplaceFirst(n int, texts []string, path ...string) error {
	return d.inParent(path, func(d *Document, path []string) error { return d.replaceFirst(n, texts, path) })
}

func (d *Document) replaceFirst(n int, texts []string, path []string) error {
	old := d.Root.At(path...)
	list := &document.Node{Kind: document.List, Items: slices.Concat(document.Texts(texts...).Items, old.Items[n:])}
	if old.Kind == document.List {
		at, ok := d.locate(path)
		if ok && len(at.items) == len(old.Items) && d.accept(d.Root.With(list, path...), at.replaceFirst(d.Text, n, texts)) {
			return nil
		}
	}
	return d.Set(list, path...)
}

func (p place) replaceFirst(text string, n int, texts []string) string {
	quoted := make([]string, len(texts))
	for i, t := range texts {
		quoted[i] = quote(t)
	}
	if len(p.items) == 0 {
		return text[:p.Start+1] + strings.Join(quoted, ", ") + text[p.Start+1:]
	}
	from, separator := p.items[0].Start, ", "
	switch lead := text[lineStart(text, from):from]; {
	case isBlank(lead):
		separator = ",\n" + lead
	case strings.TrimSpace(lead) == "-":
		separator = "\n" + lead
	}
	if n == len(p.items) {
		return text[:from] + strings.Join(quoted, separator) + text[p.items[n-1].End:]
	}
	return text[:from] + strings.Join(append(quoted, ""), separator) + text[p.items[n].Start:]
}

// inParent makes an edit of JSON in the text of the nearest object alone. Checking the
// whole file after each would take many seconds where it holds megabytes of history.
func (d *Document) inParent(path []string, change func(d *Document, path []string) error) error {
	parent := path[:len(path)-1]
	if len(parent) == 0 || d.Root.At(parent...).Kind != document.Map || document.FormatOf(d.Path, d.Text) != document.JSON {
		return change(d, path)
	}
	at, ok := locateJSON(d.Text, parent)
	if !ok {
		return change(d, path)
	}
	part := &Document{&File{Path: d.Path, Text: d.Text[at.Start:at.End]}, d.Root.At(parent...)}
	if err := change(part, path[len(parent):]); err != nil {
		return err
	}
	d.Text, d.Root = d.Text[:at.Start]+part.Text+d.Text[at.End:], d.Root.With(part.Root, parent...)
	return nil
}

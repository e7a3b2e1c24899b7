package rewrite

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

// A yamlBlock is a key of a block mapping with the lines that it and its value take.
type yamlBlock struct {
	first, end, indent int
	comment            string
}

// yamlFlow adds, changes or deletes a key of a flow mapping where it is.
func (e edit) yamlFlow() []string {
	last := len(e.path) - 1
	mapping, key := yamlAt(e.text, e.path[:last]), e.path[last]
	if mapping == nil || mapping.Kind != yaml.MappingNode || mapping.Style&yaml.FlowStyle == 0 {
		return nil
	}
	var candidates []string
	for pair := range slices.Chunk(mapping.Content, 2) {
		value, ok := yamlPlace(e.text, pair[1])
		switch {
		case pair[0].Value == key && ok && e.value == nil:
			before := strings.TrimRight(e.text[:offsetOf(e.text, pair[0].Line, pair[0].Column)], " \n")
			return []string{strings.TrimSuffix(before, ",") + e.text[value.End:]}
		case pair[0].Value == key && ok:
			return []string{e.text[:value.Start] + flow(e.value) + e.text[value.End:]}
		case pair[0].Value == key:
			return nil
		case ok && e.value != nil:
			// With its keys in quotes, the file may have to stay JSON.
			name := quote(key)
			if pair[0].Style == 0 && yamlWord().MatchString(key) && !isYAMLKeyword(key) {
				name = key
			}
			candidates = []string{e.text[:value.End] + ", " + name + ": " + flow(e.value) + e.text[value.End:]}
		}
	}
	return candidates
}

// yaml edits whole lines of block mappings. What lies inside a flow mapping, or
// comes from an anchor, is changed by writing out the nearest key above it.
func (e edit) yaml() []string {
	var doc yaml.Node
	if yaml.Unmarshal([]byte(e.text), &doc) != nil {
		return nil
	}
	text := e.text
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	lines := slices.Collect(strings.Lines(text))
	if len(doc.Content) == 0 {
		return []string{text + yamlMember(e.path[0], e.want.At(e.path[0]), 0, "")}
	}
	splice := func(first, end int, with string) string {
		return strings.Join(lines[:first], "") + with + strings.Join(lines[end:], "")
	}

	var candidates []string
	mapping := doc.Content[0]
	for depth, key := range e.path {
		if i, ok := document.Index(key, len(mapping.Content)); ok && mapping.Kind == yaml.SequenceNode {
			mapping = mapping.Content[i]
			continue
		}
		if mapping.Kind != yaml.MappingNode || mapping.Style&yaml.FlowStyle != 0 || len(mapping.Content) == 0 {
			break
		}
		pair, found := mapping.Content[len(mapping.Content)-2:], false
		for candidate := range slices.Chunk(mapping.Content, 2) {
			if candidate[0].Value == key {
				pair, found = candidate, true
			}
		}
		b, value := blockOf(lines, pair[0], pair[1]), e.want.At(e.path[:depth+1]...)
		switch {
		case !found && e.value != nil:
			candidates = append(candidates, splice(b.end, b.end, yamlMember(key, value, b.indent, "")))
		case found && e.value == nil && depth == len(e.path)-1:
			candidates = append(candidates, splice(b.first, b.end, commentsIn(lines, b)))
		case found && (depth > 0 || pair[1].Style&yaml.FlowStyle != 0 || pair[1].Kind != yaml.MappingNode || len(e.path) == 1):
			// A whole section in block style is never written out, since that would lose its comments.
			candidates = append(candidates, splice(b.first, b.end, yamlMember(key, value, b.indent, b.comment)))
		}
		if !found {
			break
		}
		mapping = pair[1]
	}
	slices.Reverse(candidates)
	return candidates
}

func blockOf(lines []string, key, value *yaml.Node) yamlBlock {
	first := min(key.Line, len(lines)) - 1
	b := yamlBlock{first: first, end: first + 1, indent: key.Column - 1, comment: key.LineComment}
	if b.comment == "" && value.Line == key.Line {
		b.comment = value.LineComment
	}
	for i := b.end; i < len(lines); i++ {
		content := strings.TrimLeft(lines[i], " ")
		indent := len(lines[i]) - len(content)
		switch {
		case isBlank(content) || content[0] == '#':
		case indent > b.indent, indent == b.indent && (strings.HasPrefix(content, "- ") || strings.ContainsAny(content[:1], "]}")):
			b.end = i + 1
		default:
			return b
		}
	}
	return b
}

// commentsIn returns what stays of a deleted block: the comment on its first line.
func commentsIn(lines []string, b yamlBlock) string {
	if b.comment == "" {
		return ""
	}
	return lines[b.first][:min(b.indent, len(lines[b.first]))] + b.comment + "\n"
}

// yamlWord is a key that no YAML parser takes for anything but text.
var yamlWord = lazy.Regexp(`^[A-Za-z_][\w-]*$`)

func isYAMLKeyword(word string) bool {
	return slices.Contains([]string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}, strings.ToLower(word))
}

func yamlMember(key string, value *document.Node, indent int, comment string) string {
	if !yamlWord().MatchString(key) || isYAMLKeyword(key) {
		key = quote(key)
	}
	line := strings.Repeat(" ", indent) + key + ":"
	if len(value.Members) == 0 {
		line += " " + flow(value)
	}
	line = strings.TrimRight(line+" "+comment, " ") + "\n"
	var members strings.Builder
	for _, m := range value.Members {
		members.WriteString(yamlMember(m.Key, m.Value, indent+2, ""))
	}
	return line + members.String()
}

package rewrite

import (
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
)

func (e edit) json() []string {
	if isBlank(e.text) {
		return []string{flow(e.want) + "\n"}
	}
	// A key may be given several times, and deleting one brings out another.
	for text := e.text; ; {
		root, err := hujson.Parse([]byte(text + "\n"))
		if err != nil {
			return nil
		}
		next := e.spliceJSON(text, root, e.path)
		if e.value != nil || next == text {
			return []string{next}
		}
		text = next
	}
}

// spliceJSON makes the edit in v, from which path leads on.
func (e edit) spliceJSON(text string, v hujson.Value, path []string) string {
	if array, ok := v.Value.(*hujson.Array); ok && len(path) > 1 {
		if i, ok := document.Index(path[0], len(array.Elements)); ok {
			return e.spliceJSON(text, array.Elements[i], path[1:])
		}
	}
	object, isObject := v.Value.(*hujson.Object)
	if len(path) == 0 || !isObject {
		if e.value == nil {
			return text
		}
		return text[:v.StartOffset] + flow(nested(e.value, path)) + text[v.EndOffset:]
	}
	for i, m := range slices.Backward(object.Members) {
		switch name, _ := m.Name.Value.(hujson.Literal); {
		case name.String() != path[0]:
		case len(path) == 1 && e.value == nil:
			return deleteMember(text, object.Members, i)
		default:
			return e.spliceJSON(text, m.Value, path[1:])
		}
	}
	if e.value == nil {
		return text
	}
	return addMember(text, v, object.Members, path[0], nested(e.value, path[1:]))
}

// commaAfter returns the index of the comma that follows a member, or -1.
func commaAfter(text string, m hujson.ObjectMember) int {
	if at := m.Value.EndOffset + len(m.Value.AfterExtra); at < len(text) && text[at] == ',' {
		return at
	}
	return -1
}

func deleteMember(text string, members []hujson.ObjectMember, i int) string {
	from, to := members[i].Name.StartOffset, members[i].Value.EndOffset
	if comma := commaAfter(text, members[i]); comma >= 0 {
		return cut(text[:comma]+text[comma+1:], from, to)
	}
	if i == 0 {
		return cut(text, from, to)
	}
	// The member before is now the last, and plain JSON allows it no comma.
	comma := commaAfter(text, members[i-1])
	if isBlank(text[comma+1 : from]) {
		return text[:comma] + text[to:]
	}
	text = cut(text, from, to)
	return text[:comma] + text[comma+1:]
}

func addMember(text string, object hujson.Value, members []hujson.ObjectMember, key string, value *document.Node) string {
	member := quote(key) + ": " + flow(value)
	if len(members) == 0 {
		return text[:object.StartOffset+1] + member + text[object.StartOffset+1:]
	}
	last := members[len(members)-1]
	end, separator := last.Value.EndOffset, ","
	if comma := commaAfter(text, last); comma >= 0 {
		end, separator, member = comma+1, "", member+","
	}
	indent := text[lineStart(text, last.Name.StartOffset):last.Name.StartOffset]
	if !isBlank(indent) {
		return text[:end] + separator + " " + member + text[end:]
	}
	// A comment at the end of the last member's line stays with it.
	at := end
	if rest := text[end:lineEnd(text, end)]; strings.HasPrefix(strings.TrimSpace(rest), "//") {
		at += len(rest)
	}
	return text[:end] + separator + text[end:at] + "\n" + indent + member + text[at:]
}

package params

import "strings"

// Longer lists of choices, and longer defaults, would hide the rest of a signature.
const (
	maxChoices = 8
	maxDefault = 40
)

// Signature returns parameters as `(a: string, b?: integer = 3)`.
func Signature(list []Param) string {
	parts := make([]string, len(list))
	for i, p := range list {
		parts[i] = p.Name
		if !p.Required {
			parts[i] += "?"
		}
		parts[i] += ": " + p.Type.String()
		if p.Default != nil && len(p.Default) <= maxDefault && string(p.Default) != "null" {
			parts[i] += " = " + string(p.Default)
		}
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

// String returns the type as `string`, `integer[]` or `"a"|"b"`.
func (t Type) String() string { return strings.Join(t.alternatives(), "|") }

func (t Type) alternatives() []string {
	var names []string
	if n := len(t.Choices); n > 0 && n <= maxChoices && !t.open {
		for _, choice := range t.Choices {
			names = append(names, string(choice.Value))
		}
		return names
	}
	for _, kind := range t.Kinds {
		if kind == "array" && t.Items != nil {
			items := t.Items.alternatives()
			kind = strings.Join(items, "|")
			if len(items) > 1 {
				kind = "(" + kind + ")"
			}
			kind += "[]"
		}
		names = append(names, kind)
	}
	if names == nil {
		return []string{"any"}
	}
	return names
}

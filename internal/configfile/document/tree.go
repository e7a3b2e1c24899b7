package document

import "slices"

// Text returns a scalar that is written in quotes.
func Text(text string) *Node { return &Node{Kind: Scalar, Text: text} }

// Bare returns a number or a boolean.
func Bare(text string) *Node { return &Node{Kind: Scalar, Text: text, Bare: true} }

// Texts returns a list of scalars.
func Texts(texts ...string) *Node {
	n := &Node{Kind: List}
	for _, text := range texts {
		n.Items = append(n.Items, Text(text))
	}
	return n
}

// At returns the value that path leads to, or a Null node.
func (n *Node) At(path ...string) *Node {
	if len(path) == 0 {
		return n
	}
	if m, ok := n.Get(path[0], path[1:]...); ok {
		return m.Value
	}
	return &Node{}
}

// Has reports whether path leads to a value other than null.
func (n *Node) Has(path ...string) bool { return n.At(path...).Kind != Null }

// Strings returns the scalars of a list, or a scalar as a list of one.
func (n *Node) Strings() []string {
	if n.Kind == Scalar {
		return []string{n.Text}
	}
	var texts []string
	for _, item := range n.Items {
		if item.Kind == Scalar {
			texts = append(texts, item.Text)
		}
	}
	return texts
}

// With returns a tree in which path leads to value, or to nothing if value is nil.
// It shares what it does not change with n.
func (n *Node) With(value *Node, path ...string) *Node {
	if len(path) == 0 {
		return value
	}
	if i, ok := Index(path[0], len(n.Items)); ok {
		items := slices.Clone(n.Items)
		items[i] = items[i].With(value, path[1:]...)
		return &Node{Kind: List, Items: slices.DeleteFunc(items, func(item *Node) bool { return item == nil })}
	}
	i := slices.IndexFunc(n.Members, func(m Member) bool { return m.Key == path[0] })
	if i < 0 && value == nil {
		return n
	}
	out := &Node{Kind: Map, Members: slices.Clone(n.Members), Shadowed: n.Shadowed}
	if i < 0 {
		i, out.Members = len(out.Members), append(out.Members, Member{Key: path[0], Value: &Node{}})
	}
	out.Members[i].Value = out.Members[i].Value.With(value, path[1:]...)
	if out.Members[i].Value == nil {
		out.Members = slices.Delete(out.Members, i, i+1)
	}
	return out
}

// MapText returns a copy of the tree with each scalar's text passed through change,
// which is told the keys that lead to it.
func (n *Node) MapText(change func(path []string, text string) string) *Node {
	return n.mapText(nil, change)
}

func (n *Node) mapText(path []string, change func([]string, string) string) *Node {
	out := *n
	if n.Kind == Scalar {
		out.Text = change(path, n.Text)
		out.Bare = n.Bare && out.Text == n.Text
	}
	out.Items, out.Members = slices.Clone(n.Items), slices.Clone(n.Members)
	for i, item := range n.Items {
		out.Items[i] = item.mapText(path, change)
	}
	for i, m := range n.Members {
		out.Members[i].Value = m.Value.mapText(append(slices.Clip(path), m.Key), change)
	}
	return &out
}

// Equal reports whether two trees say the same. The order of keys does not count,
// nor does a key whose value is null or an empty map.
func Equal(a, b *Node) bool {
	if isEmpty(a) || isEmpty(b) {
		return isEmpty(a) && isEmpty(b)
	}
	if a.Kind != b.Kind || a.Text != b.Text || !slices.EqualFunc(a.Items, b.Items, Equal) {
		return false
	}
	others := make(map[string]*Node, len(b.Members))
	for _, m := range b.Members {
		if !isEmpty(m.Value) {
			others[m.Key] = m.Value
		}
	}
	for _, m := range a.Members {
		if other, ok := others[m.Key]; ok && !Equal(m.Value, other) || !ok && !isEmpty(m.Value) {
			return false
		}
		delete(others, m.Key)
	}
	return len(others) == 0
}

func isEmpty(n *Node) bool {
	return n.Kind == Null || n.Kind == Map && !slices.ContainsFunc(n.Members, func(m Member) bool { return !isEmpty(m.Value) })
}

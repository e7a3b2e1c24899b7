// Package search stands three tools in for any number: one finds tools, one
// describes them, and one calls them. It is pure.
package search

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// The parts of a tool that are indexed.
const (
	nameField = iota
	summaryField
	descriptionField
	parameterField
	fields
)

// The constants of BM25, and what a synonym is worth beside the word itself.
const (
	saturation    = 1.2
	lengthPenalty = 0.5
	synonymWeight = 0.6
)

// maxText bounds, in bytes, what is read of a field or a query.
const maxText = 4 << 10

// An Index ranks tools by BM25F. It is immutable.
type Index struct {
	tools    []messages.Tool
	byName   map[string]int
	postings map[string][]posting // by stem
	synonyms map[string][]string
}

// A posting is what one word adds to the score of one tool.
type posting struct {
	tool  int
	score float64
}

// New indexes tools, whose Name and Raw are as the client is to see them.
func New(tools []messages.Tool) *Index {
	x := &Index{tools: tools, byName: map[string]int{}, postings: map[string][]posting{}, synonyms: synonyms()}
	documents := make([][fields][]string, len(tools))
	var meanLength [fields]float64
	for i := range tools {
		x.byName[tools[i].Name] = i
		documents[i] = document(&tools[i])
		for f, terms := range documents[i] {
			meanLength[f] += float64(len(terms)) / float64(len(tools))
		}
	}
	weights := [fields]float64{nameField: 3, summaryField: 1, descriptionField: 1, parameterField: 0.6}
	for i, doc := range documents {
		frequency := map[string]float64{}
		for f, terms := range doc {
			for _, term := range terms {
				frequency[term] += weights[f] / (1 - lengthPenalty + lengthPenalty*float64(len(terms))/meanLength[f])
			}
		}
		for term, n := range frequency {
			x.postings[term] = append(x.postings[term], posting{i, n / (n + saturation)})
		}
	}
	for _, list := range x.postings {
		rarity := math.Log(1 + (float64(len(tools)-len(list))+0.5)/(float64(len(list))+0.5))
		for i := range list {
			list[i].score *= rarity
		}
	}
	return x
}

func document(t *messages.Tool) [fields][]string {
	title := jsonrpc.GetString(t.Raw, "title")
	return [fields][]string{
		nameField:        terms(t.Original),
		summaryField:     terms(t.Server + " " + title + " " + summary(t.Description)),
		descriptionField: terms(t.Description),
		parameterField:   terms(string(appendSchemaText(nil, t.InputSchema, 4))),
	}
}

// appendSchemaText appends the names, descriptions and choices of a schema's
// parameters, down to a depth.
func appendSchemaText(text []byte, schema json.RawMessage, depth int) []byte {
	if depth == 0 || len(text) > maxText {
		return text
	}
	add := func(s string) { text = append(append(text, s...), ' ') }
	for key, value := range jsonrpc.Members(schema) {
		switch key {
		case "description":
			s, _ := jsonrpc.String(value)
			add(s)
		case "enum":
			for choice := range jsonrpc.Elements(value) {
				s, _ := jsonrpc.String(choice)
				add(s)
			}
		case "items":
			text = appendSchemaText(text, value, depth-1)
		case "properties":
			for name, property := range jsonrpc.Members(value) {
				add(name)
				text = appendSchemaText(text, property, depth-1)
			}
		}
	}
	return text
}

// Rank returns the tools that match a query, best first, and else in their order.
func (x *Index) Rank(query string) []*messages.Tool {
	scores := make([]float64, len(x.tools))
	best := make([]float64, len(x.tools))
	for _, term := range slices.Compact(slices.Sorted(slices.Values(terms(query)))) {
		// A word counts once, as itself or as its best synonym.
		clear(best)
		for _, p := range x.postings[term] {
			best[p.tool] = p.score
		}
		for _, synonym := range x.synonyms[term] {
			for _, p := range x.postings[synonym] {
				best[p.tool] = max(best[p.tool], p.score*synonymWeight)
			}
		}
		for i, score := range best {
			scores[i] += score
		}
	}
	var matches []int
	for i := range x.tools {
		if t := &x.tools[i]; query == t.Name || query == t.Original {
			scores[i] = math.Inf(1)
		}
		if scores[i] > 0 {
			matches = append(matches, i)
		}
	}
	slices.SortStableFunc(matches, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	ranked := make([]*messages.Tool, len(matches))
	for place, i := range matches {
		ranked[place] = &x.tools[i]
	}
	return ranked
}

package schemacache

import (
	"path/filepath"
	"sync"

	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/transparent"
)

// recordsKept is for each server: a user has many projects, and several editors.
const recordsKept = 64

// Answers returns where a transparent session keeps what a server has answered. key is called
// once, at first use. Nothing is kept that holds a value which r knows.
func (c *Cache) Answers(server string, key func() string, r *redact.Redactor) transparent.Cache {
	if c.dir == "" {
		return nil
	}
	return &answers{Cache{filepath.Join(filepath.Dir(c.dir), "answers")}, server, sync.OnceValue(key), r}
}

type answers struct {
	cache   Cache
	server  string
	key     func() string
	secrets *redact.Redactor
}

func (a *answers) path(declared string) string { return a.cache.path(a.server, a.key()+"\n"+declared) }

// A storedRecord holds each answer as a text, so that its bytes are kept.
type storedRecord struct {
	Results      map[string]string `json:"results"`
	Errors       map[string]string `json:"errors,omitempty"`
	AsksForRoots bool              `json:"asksForRoots,omitempty"`
}

func (a *answers) Load(declared string) transparent.Record {
	var stored storedRecord
	if store.Read(a.path(declared), version, &stored) != nil {
		return transparent.Record{}
	}
	record := transparent.Record{Answers: map[string]*transparent.Answer{}, AsksForRoots: stored.AsksForRoots}
	for key, text := range stored.Results {
		if result := jsonrpc.ValidObject([]byte(text)); result != nil {
			record.Answers[key] = &transparent.Answer{Result: result}
		}
	}
	for key, text := range stored.Errors {
		if refusal := jsonrpc.ValidObject([]byte(text)); refusal != nil {
			record.Answers[key] = &transparent.Answer{Error: refusal}
		}
	}
	return record
}

func (a *answers) Save(declared string, record transparent.Record) {
	path := a.path(declared)
	stored := storedRecord{Results: map[string]string{}, Errors: map[string]string{}, AsksForRoots: record.AsksForRoots}
	for key, answer := range record.Answers {
		switch {
		case a.secrets.Contains(key) || a.secrets.ContainsJSON(answer.Result) || a.secrets.ContainsJSON(answer.Error):
		case answer.Error != nil:
			stored.Errors[key] = string(answer.Error)
		default:
			stored.Results[key] = string(answer.Result)
		}
	}
	if data, err := store.Encode(version, stored); err == nil && laterVersion(path) == nil && store.WriteCache(path, data) == nil {
		prune(path, recordsKept)
	}
}

package faults

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

const (
	noteURI  = "faults://note"
	bytesURI = "faults://bytes"
	itemsURI = "faults://items/"

	greetPrompt   = `{"name":"greet","description":"Greets someone","arguments":[{"name":"name"}]}`
	noteResource  = `{"uri":"` + noteURI + `","name":"note","mimeType":"text/plain"}`
	bytesResource = `{"uri":"` + bytesURI + `","name":"bytes","mimeType":"application/octet-stream"}`
	itemTemplate  = `{"uriTemplate":"` + itemsURI + `{id}","name":"item","mimeType":"text/plain"}`
)

func getPrompt(r *request) {
	if r.params.Name != "greet" {
		r.fail(codeInvalidParams, "unknown prompt: "+r.params.Name)
		return
	}
	var a arguments
	_ = json.Unmarshal(r.params.Arguments, &a) // without a name it greets the world
	text := fmt.Sprintf("Hello, %s, from %s", cmp.Or(a.Name, "world"), r.session.script.Name)
	r.reply(`"messages":[{"role":"user","content":{"type":"text","text":`, quote(text), `}}]`)
}

func readResource(r *request) {
	s, uri := r.session, r.params.URI
	s.mu.Lock()
	version := s.touches[uri] + 1
	s.mu.Unlock()
	text := func(what string) string {
		return `"mimeType":"text/plain","text":` + quote(fmt.Sprintf("%s of %s, version %d", what, s.script.Name, version))
	}
	var content string
	switch id, isItem := strings.CutPrefix(uri, itemsURI); {
	case uri == noteURI:
		content = text("note")
	case isItem:
		content = text("item " + id)
	case uri == bytesURI:
		content = `"mimeType":"application/octet-stream","blob":"AAEC/w=="`
	case r.modern:
		r.fail(codeInvalidParams, "unknown resource: "+uri)
		return
	default:
		r.fail(codeResourceNotFound, "unknown resource: "+uri)
		return
	}
	r.replyCacheable(`"contents":[{"uri":`, quote(uri), ",", content, `}]`)
}

func complete(r *request) {
	values := []string{}
	for _, value := range map[string][]string{"name": {"Ada", "Alan", "Grace"}, "id": {"1", "10", "2"}}[r.params.Argument.Name] {
		if strings.HasPrefix(value, r.params.Argument.Value) {
			values = append(values, value)
		}
	}
	r.reply(`"completion":{"values":`, encode(values), `}`)
}

func linkResource(r *request, a arguments) {
	r.reply(`"content":[{"type":"resource_link","uri":`, quote(cmp.Or(a.URI, noteURI)), `,"name":"link"}]`)
}

func touch(r *request, a arguments) {
	s, uri := r.session, cmp.Or(a.URI, noteURI)
	s.mu.Lock()
	s.touches[uri]++
	s.mu.Unlock()
	s.announce("notifications/resources/updated", `"uri":`+quote(uri), func(i interests) bool { return slices.Contains(i.URIs, uri) })
	r.say("touched")
}

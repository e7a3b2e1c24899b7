package page

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/messages"
)

// restartLimit bounds a restart, which goes ahead even if the page stops waiting for it.
const restartLimit = time.Minute

// ask puts a request's query to the source. If it reports false, it has replied.
func (p *page) ask(ctx context.Context, w http.ResponseWriter, r *http.Request, kind Kind) (Answer, bool) {
	query := r.URL.Query()
	process, _ := strconv.Atoi(query.Get("process")) // Only a page of several gateways has one.
	answer, err := p.Source.Answer(ctx, Query{
		Kind: kind, Words: words(query.Get("q")),
		Subject: Subject{Process: process, Profile: query.Get("profile"), Server: query.Get("server"), Instance: query.Get("instance")},
	})
	switch e, explained := errors.AsType[*messages.Error](err); {
	case explained && e.RetrySafe:
		http.Error(w, err.Error(), http.StatusConflict)
	case err != nil: // It may have been carried out.
		http.Error(w, err.Error(), http.StatusGatewayTimeout)
	case answer.Gone:
		http.Error(w, "there is no such profile, server or instance", http.StatusNotFound)
	default:
		return answer, true
	}
	return Answer{}, false
}

// query serves one field of the answer to a kind of query.
func query[T any](p *page, kind Kind, field func(Answer) T) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if answer, ok := p.ask(r.Context(), w, r, kind); ok {
			reply(w, field(answer))
		}
	}
}

func (p *page) restart(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), restartLimit)
	defer cancel()
	if _, ok := p.ask(ctx, w, r, ToRestart); ok {
		w.WriteHeader(http.StatusNoContent)
	}
}

// signIn gives the token for the code of a link, which is the request's bearer token.
func (p *page) signIn(w http.ResponseWriter, r *http.Request) {
	token, ok := p.Redeem(r)
	if !ok {
		refuse(w, "this link has been used")
		return
	}
	reply(w, token)
}

func words(text string) []string { return strings.Fields(strings.ToLower(text)) }

func reply[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // the reader has left
}

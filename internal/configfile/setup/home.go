// Package setup changes configs. In a profile's mcp.toml and .env it adds, removes and
// imports servers. In editors' files it puts `run` in front of servers, or points them
// at the gateway, and takes either back.
package setup

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/editors"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/rewrite"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
)

const (
	serversKey = "mcp_servers"
	stateDir   = "hermes-mcp"

	lockWait = 30 * time.Second
)

// A Home is a profile's files, in memory. Only [Edit] saves them.
type Home struct {
	// Keychain is nil unless secrets are to go there.
	Keychain *Keychain

	gateway  editors.Gateway
	userHome string

	own, hermes *rewrite.Document
	env         *rewrite.File
}

// Open reads a profile's files. It fails if one cannot be parsed.
func Open(profile string) (*Home, error) {
	at, err := config.Locate(config.Profile(profile))
	if err != nil {
		return nil, err
	}
	dir := at.Home
	files := []string{at.HermesFile(), filepath.Join(dir, "mcp.toml")}
	h := &Home{gateway: editors.Gateway{Root: at.Root, Home: dir, Profile: at.Profile, Files: files}, userHome: userHome()}
	h.hermes, err = rewrite.Open(files[0])
	if err != nil {
		return nil, err
	}
	h.own, err = rewrite.Open(files[1])
	if err != nil {
		return nil, err
	}
	h.env, err = rewrite.OpenText(filepath.Join(dir, ".env"))
	if err != nil {
		return nil, err
	}
	_, err = h.Load()
	return h, err
}

// Edit opens a profile's files, lets change alter them, and saves them. Edits of
// one profile take turns, across processes. If then is not nil, it runs after the
// save and within the same turn.
func Edit(ctx context.Context, profile string, change, then func(*Home) error) error {
	at, err := config.Locate(config.Profile(profile))
	if err != nil {
		return err
	}
	unlock, err := lock(ctx, at.Home)
	if err != nil {
		return err
	}
	defer unlock()
	h, err := Open(profile)
	if err != nil {
		return err
	}
	if err := change(h); err != nil {
		return err
	}
	// Secrets go first, so that no reader meets an entry without its variable.
	h.env.MakePrivate()
	if err := h.env.Save(); err != nil {
		return err
	}
	if err := h.own.Save(); err != nil || then == nil {
		return err
	}
	return then(h)
}

func lock(ctx context.Context, home string) (unlock func(), err error) {
	return store.Lock(ctx, filepath.Join(home, stateDir, "config.lock"), lockWait)
}

// Path returns that of mcp.toml.
func (h *Home) Path() string { return h.own.Path }

// EnvPath returns that of .env.
func (h *Home) EnvPath() string { return h.env.Path }

// Load returns the config as it is with the changes so far.
func (h *Home) Load() (*config.Config, error) {
	return config.Load(config.Profile(h.gateway.Profile), config.Files(h.gateway.Files...),
		config.Draft(h.hermes.Path, h.hermes.Text), config.Draft(h.own.Path, h.own.Text), config.Draft(h.env.Path, h.env.Text))
}

// entries returns those of one of the profile's files, which Open has checked.
func (h *Home) entries(d *rewrite.Document) []editors.Entry {
	f, err := editors.Read(d.Path, d.Root, h.userHome)
	if err != nil {
		return nil
	}
	return f.Entries
}

func (h *Home) find(d *rewrite.Document, name string) (editors.Entry, bool) {
	for _, e := range slices.Backward(h.entries(d)) {
		if e.Name == name {
			return e, true
		}
	}
	return editors.Entry{}, false
}

// Has reports whether mcp.toml has an entry of that name.
func (h *Home) Has(name string) bool {
	_, found := h.find(h.own, name)
	return found
}

// HermesHas reports whether Hermes's config.yaml has an entry of that name, even
// one that points at the gateway.
func (h *Home) HermesHas(name string) bool {
	_, found := h.find(h.hermes, name)
	return found
}

// Put adds or replaces an entry, with its secrets moved to .env. It returns the
// entry as it is written, and the variables that hold them.
func (h *Home) Put(name string, entry *document.Node) (*document.Node, []string, error) {
	if h.runsGateway(entry) {
		return nil, nil, errors.New("the entry would connect this gateway to itself")
	}
	entry, variables := h.hideSecrets(name, entry)
	if !entry.Has("share") && isStateful(entry) {
		entry = entry.With(document.Text(string(config.ShareClient)), "share")
	}
	path := []string{serversKey, name}
	if e, found := h.find(h.own, name); found {
		path = e.Path
	}
	return entry, variables, h.own.Set(entry, path...)
}

// Table returns an entry as mcp.toml would hold it.
func Table(name string, entry *document.Node) string { return rewrite.Table(entry, serversKey, name) }

// Remove deletes an entry from mcp.toml.
func (h *Home) Remove(name string) error {
	for _, e := range h.entries(h.own) {
		if e.Name != name {
			continue
		}
		if err := h.own.Set(nil, e.Path...); err != nil {
			return err
		}
	}
	return nil
}

// SetFilter gives an entry these lists of tools; nil removes one. An entry of
// config.yaml is first copied to mcp.toml, which it reports.
func (h *Home) SetFilter(name string, include, exclude []string) (copied bool, err error) {
	if !h.Has(name) {
		e, found := h.find(h.hermes, name)
		if !found {
			return false, fmt.Errorf("server %q is no longer configured", name)
		}
		entry, _ := h.hideSecrets(name, e.Node)
		if err := h.own.Set(entry, serversKey, name); err != nil {
			return false, err
		}
		copied = true
	}
	e, _ := h.find(h.own, name)
	for _, list := range []struct {
		key   string
		names []string
	}{{"include", include}, {"exclude", exclude}} {
		var value *document.Node
		if list.names != nil {
			value = document.Texts(list.names...).MapText(func(_ []string, text string) string { return editors.Escape(text) })
		}
		if err := h.own.Set(value, slices.Concat(e.Path, []string{"tools", list.key})...); err != nil {
			return copied, err
		}
	}
	return copied, nil
}

// runsGateway reports whether an entry runs this profile's gateway.
func (h *Home) runsGateway(entry *document.Node) bool {
	s := launchOf(entry, h.expand)
	return s.URL == "" && h.gateway.IsRunBy(s.Command, s.Args, s.Env)
}

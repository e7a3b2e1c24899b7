package tokenstore

import (
	"encoding/json"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// Describe writes the files from which Hermes refreshes a login: the client's
// registration and the authorization server's metadata.
func (s *Store) Describe(client *oauthex.ClientRegistrationResponse, metadata json.RawMessage) error {
	files := s.locate()
	var err error
	if old := files.registration(); old != nil && old.ClientID == client.ClientID {
		err = files.merge(clientFile, client, "client_secret")
	} else {
		// What we do not know in the file is about another client.
		err = files.encode(clientFile, client)
	}
	return errors.Join(err, files.encode(metadataFile, metadata))
}

// Registration returns the stored client, or nil.
func (s *Store) Registration() *oauthex.ClientRegistrationResponse { return s.locate().registration() }

func (p location) registration() *oauthex.ClientRegistrationResponse {
	var client oauthex.ClientRegistrationResponse
	if p.decode(clientFile, &client) != nil || client.ClientID == "" {
		return nil
	}
	return &client
}

// DropRegistration forgets a client that the authorization server has forgotten.
func (s *Store) DropRegistration(id string) error {
	files := s.locate()
	if client := files.registration(); client == nil || client.ClientID != id {
		return nil
	}
	return files.remove(clientFile)
}

// DocumentRefused reports whether the authorization server has refused our
// client metadata document.
func (s *Store) DocumentRefused() bool {
	_, err := s.locate().read(refusedFile)
	return err == nil
}

// RefuseDocument makes DocumentRefused true until the next Clear.
func (s *Store) RefuseDocument() error { return s.locate().write(refusedFile, nil) }

// A Challenge is what a server asked for when it refused a request. The login
// that meets it may run in another process.
type Challenge struct {
	// Metadata is the URL of the server's resource metadata.
	Metadata string `json:"resource_metadata,omitempty"`
	// Scope is what a 401 asked for, and StepUp what 403s have found lacking.
	Scope  string `json:"scope,omitempty"`
	StepUp string `json:"step_up,omitempty"`
}

type challengeRecord struct {
	Version int    `json:"version"`
	Server  string `json:"server"`
	Challenge
}

// Challenge returns what was last remembered for this URL, if anything.
func (s *Store) Challenge() Challenge {
	var record challengeRecord
	if s.locate().decode(challengeFile, &record) != nil || record.Version != bindingVersion || record.Server != s.server {
		return Challenge{}
	}
	return record.Challenge
}

// Remember replaces the stored challenge.
func (s *Store) Remember(c Challenge) error {
	files := s.locate()
	if err := files.checkVersion(challengeFile); err != nil {
		return err
	}
	if c == (Challenge{}) {
		return files.remove(challengeFile)
	}
	return files.encode(challengeFile, challengeRecord{Version: bindingVersion, Server: s.server, Challenge: c})
}

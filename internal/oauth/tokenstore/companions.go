package tokenstore

import (
	"encoding/json"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// Describe writes the files from which Hermes refreshes a login: the client's
// registration and the authorization server's metadata.
func (s *Store) Describe(client *oauthex.ClientRegistrationResponse, metadata json.RawMessage) error {
	var err error
	if old := s.Registration(); old != nil && old.ClientID == client.ClientID {
		err = s.merge(clientFile, client, "client_secret")
	} else {
		// What we do not know in the file is about another client.
		err = s.encode(clientFile, client)
	}
	return errors.Join(err, s.encode(metadataFile, metadata))
}

// Registration returns the stored client, or nil.
func (s *Store) Registration() *oauthex.ClientRegistrationResponse {
	var client oauthex.ClientRegistrationResponse
	if s.decode(clientFile, &client) != nil || client.ClientID == "" {
		return nil
	}
	return &client
}

// DropRegistration forgets a client that the authorization server has forgotten.
func (s *Store) DropRegistration(id string) error {
	if client := s.Registration(); client == nil || client.ClientID != id {
		return nil
	}
	return s.remove(clientFile)
}

// DocumentRefused reports whether the authorization server has refused our
// client metadata document.
func (s *Store) DocumentRefused() bool {
	_, err := s.read(refusedFile)
	return err == nil
}

// RefuseDocument makes DocumentRefused true until the next Clear.
func (s *Store) RefuseDocument() error { return s.write(refusedFile, nil) }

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
	if s.decode(challengeFile, &record) != nil || record.Version != bindingVersion || record.Server != s.server {
		return Challenge{}
	}
	return record.Challenge
}

// Remember replaces the stored challenge.
func (s *Store) Remember(c Challenge) error {
	if err := s.laterVersion(challengeFile); err != nil {
		return err
	}
	if c == (Challenge{}) {
		return s.remove(challengeFile)
	}
	return s.encode(challengeFile, challengeRecord{Version: bindingVersion, Server: s.server, Challenge: c})
}

// Package messages is the vocabulary that hosts and the supervision tree
// share: what servers offer, requests and their results, errors, status, events,
// and the commands that a host's actors send.
//
// Whatever a server or a caller wrote stays a [encoding/json.RawMessage], so big
// integers, key order and unknown fields survive. Such bytes are shared between
// readers and must not be modified.
package messages

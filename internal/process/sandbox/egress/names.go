package egress

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/hermes-mcp/hermes-mcp/internal/util/hostpattern"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
)

// serveNames answers DNS over TCP.
func (f *Filter) serveNames() {
	for {
		conn, err := f.names.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			defer context.AfterFunc(f.ctx, func() { conn.Close() })()
			_ = task.Try(func() error { return f.answerAll(conn) }) // The resolver sees the connection end.
		}()
	}
}

func (f *Filter) answerAll(conn io.ReadWriter) error {
	for {
		var size uint16
		if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
			return err
		}
		packet := make([]byte, size)
		if _, err := io.ReadFull(conn, packet); err != nil {
			return err
		}
		var query dnsmessage.Message
		if err := query.Unpack(packet); err != nil {
			return err
		}
		packet, err := f.answer(query).Pack()
		if err != nil {
			return err
		}
		if _, err := conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(packet))), packet...)); err != nil {
			return err
		}
	}
}

// answer gives the addresses of an allowed name, and no other kind of record.
func (f *Filter) answer(query dnsmessage.Message) *dnsmessage.Message {
	reply := &dnsmessage.Message{
		Header:    dnsmessage.Header{ID: query.ID, Response: true, RecursionDesired: query.RecursionDesired, RecursionAvailable: true},
		Questions: query.Questions,
	}
	if len(query.Questions) != 1 || query.Questions[0].Type != dnsmessage.TypeA && query.Questions[0].Type != dnsmessage.TypeAAAA {
		return reply
	}
	q := query.Questions[0]
	name := hostpattern.Normal(q.Name.String())
	addrs, _, err := f.resolve(f.ctx, name, 0)
	if failed, ok := errors.AsType[*net.DNSError](err); ok && !failed.IsNotFound {
		reply.RCode = dnsmessage.RCodeServerFailure
	} else if err != nil {
		reply.RCode = dnsmessage.RCodeNameError
	}
	for _, addr := range addrs {
		if addr.Is4() == (q.Type == dnsmessage.TypeA) {
			f.remember(answer{name, addr})
			reply.Answers = append(reply.Answers, record(q, addr))
		}
	}
	return reply
}

func record(q dnsmessage.Question, addr netip.Addr) dnsmessage.Resource {
	const seconds = 30
	header := dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class, TTL: seconds}
	if addr.Is4() {
		return dnsmessage.Resource{Header: header, Body: &dnsmessage.AResource{A: addr.As4()}}
	}
	return dnsmessage.Resource{Header: header, Body: &dnsmessage.AAAAResource{AAAA: addr.As16()}}
}

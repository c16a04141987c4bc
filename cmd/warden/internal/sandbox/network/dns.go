package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
)

// standInSeconds is how long a resolver may keep an answer. It holds for the whole run.
const standInSeconds = 3600

var errTooManyNames = fmt.Errorf("the command has looked up %d names, and gets no address for a new one", maxNames)

// serveDNS answers queries until conn is closed.
func serveDNS(conn net.PacketConn, names *Names, tell func(error)) {
	packet := make([]byte, 4096)
	for {
		size, from, err := conn.ReadFrom(packet)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		reply, err := names.reply(packet[:size])
		if err != nil {
			continue
		}
		if reply.RCode == dnsmessage.RCodeServerFailure {
			tell(errTooManyNames)
		}
		if packed, err := reply.Pack(); err == nil {
			_, _ = conn.WriteTo(packed, from) // A resolver asks again.
		}
	}
}

// reply answers a query. It fails on a packet that is none.
func (n *Names) reply(query []byte) (dnsmessage.Message, error) {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil {
		return dnsmessage.Message{}, err
	}
	if header.Response || header.OpCode != 0 {
		return dnsmessage.Message{}, errors.New("not a query")
	}
	question, err := parser.Question()
	if err != nil {
		return dnsmessage.Message{}, err
	}
	reply := dnsmessage.Message{
		Header: dnsmessage.Header{
			ID:                 header.ID,
			Response:           true,
			RecursionDesired:   header.RecursionDesired,
			RecursionAvailable: true,
		},
		Questions: []dnsmessage.Question{question},
	}
	reply.Answers, reply.RCode = n.answer(question)
	return reply, nil
}

func (n *Names) answer(question dnsmessage.Question) ([]dnsmessage.Resource, dnsmessage.RCode) {
	name := strings.TrimSuffix(strings.ToLower(question.Name.String()), ".")
	switch {
	case !canExist(name) || question.Type == dnsmessage.TypePTR:
		return nil, dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeHTTPS || question.Type == dnsmessage.TypeCNAME:
		return nil, dnsmessage.RCodeSuccess // Resolvers ask for these beside the addresses, and do without.
	case question.Type != dnsmessage.TypeA && question.Type != dnsmessage.TypeAAAA:
		return nil, dnsmessage.RCodeNotImplemented // To say that there is no such record would be false.
	}
	addresses := n.Lookup(name)
	if addresses == nil {
		return nil, dnsmessage.RCodeServerFailure
	}
	var records []dnsmessage.Resource
	for _, address := range addresses {
		if address.Is4() == (question.Type == dnsmessage.TypeA) {
			records = append(records, addressRecord(question.Name, address))
		}
	}
	return records, dnsmessage.RCodeSuccess
}

// canExist reports whether name could be a host's. No other text gets into an address, the log or a message.
func canExist(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyz0123456789-_."
	return name != "" && strings.Trim(name, allowed) == "" && !strings.HasSuffix("."+name, ".invalid")
}

func addressRecord(name dnsmessage.Name, address netip.Addr) dnsmessage.Resource {
	header := dnsmessage.ResourceHeader{Name: name, Class: dnsmessage.ClassINET, TTL: standInSeconds}
	if address.Is4() {
		return dnsmessage.Resource{Header: header, Body: &dnsmessage.AResource{A: address.As4()}}
	}
	return dnsmessage.Resource{Header: header, Body: &dnsmessage.AAAAResource{AAAA: address.As16()}}
}

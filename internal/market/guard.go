package market

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/evidence"
)

// A guard keeps requests out of every network that is not public, apart from those that it lists.
type guard []netip.Prefix

// reserved holds the ranges that netip counts as global and public, and that
// are shared, kept for special use, or a way to reach an IPv4 address from IPv6.
var reserved = sync.OnceValue(func() (all guard) {
	for text := range strings.FieldsSeq(`0.0.0.0/8 100.64.0.0/10 168.63.129.16/32 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24
		198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 ::/3 2001::/23 2001:db8::/32 2002::/16 3fff::/20 4000::/2 8000::/1`) {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
})

func (g guard) holds(ip netip.Addr) bool {
	return slices.ContainsFunc(g, func(p netip.Prefix) bool { return p.Contains(ip) })
}

func (g guard) check(ip netip.Addr) error {
	ip = ip.Unmap().WithZone("")
	if g.holds(ip) || ip.IsGlobalUnicast() && !ip.IsPrivate() && !reserved().holds(ip) {
		return nil
	}
	return fmt.Errorf("%s is not a public address, and --allow-private does not list it", ip)
}

// control runs on the address that a name resolved to, just before each connection.
func (g guard) control(_, address string, _ syscall.RawConn) error {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	return g.check(to.Addr())
}

// transport takes no proxy, which would make the connection where the guard cannot see it.
func (g guard) transport() *http.Transport {
	t := llmverify.NewTransport()
	t.Proxy, t.DialContext, t.MaxIdleConns = nil, (&net.Dialer{Timeout: 15 * time.Second, Control: g.control}).DialContext, 1000
	return t
}

// checkAddress refuses at once what is plainly out of reach. Names are checked when they are dialled.
func (s *Service) checkAddress(what, address string) error {
	u, err := evidence.ParseURL(address)
	if err == nil {
		if ip, notIP := netip.ParseAddr(u.Hostname()); notIP == nil {
			err = guard(s.cfg.Private).check(ip)
		}
	}
	if err != nil {
		return invalid("%s: %v", what, err)
	}
	return nil
}

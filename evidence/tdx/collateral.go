package tdx

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/go-tdx-guest/pcs"

	"github.com/llmverify/llm-verify/evidence"
)

// Collateral is what Intel publishes about a family of platforms, in the JSON
// form of the dcap-qvl tools. All of it is signed, so it may come from anyone.
type Collateral struct {
	PCKCRLIssuerChain     string `json:"pck_crl_issuer_chain"`
	RootCACRL             string `json:"root_ca_crl"`
	PCKCRL                string `json:"pck_crl"`
	TCBInfoIssuerChain    string `json:"tcb_info_issuer_chain"`
	TCBInfo               string `json:"tcb_info"`
	TCBInfoSignature      string `json:"tcb_info_signature"`
	QEIdentityIssuerChain string `json:"qe_identity_issuer_chain"`
	QEIdentity            string `json:"qe_identity"`
	QEIdentitySignature   string `json:"qe_identity_signature"`
}

// ParseCollateral reads collateral, bare or as a document's "collateral" member.
func ParseCollateral(data []byte) (*Collateral, error) {
	var doc struct {
		Collateral
		Inner *Collateral `json:"collateral"`
	}
	if err := json.Unmarshal(data, &doc); err != nil {
		return nil, fmt.Errorf("read collateral: %w", err)
	}
	c := cmp.Or(doc.Inner, &doc.Collateral)
	if _, err := c.read(); err != nil {
		return nil, err
	}
	return c, nil
}

// A Source finds the collateral for a family of platforms.
type Source func(ctx context.Context, fmspc string) (*Collateral, error)

// Source returns a Source that always gives c, or nil if c is nil.
func (c *Collateral) Source() Source {
	if c == nil {
		return nil
	}
	return func(context.Context, string) (*Collateral, error) { return c, nil }
}

// The headers in which the service sends issuer chains.
const (
	tcbChainHeader     = "Tcb-Info-Issuer-Chain"
	enclaveChainHeader = "Sgx-Enclave-Identity-Issuer-Chain"
	crlChainHeader     = "Sgx-Pck-Crl-Issuer-Chain"
)

// Service returns a Source that asks Intel's Provisioning Certification
// Service, or a caching service with its API, at the address base.
func Service(fetch evidence.Fetch, base string) Source {
	base = strings.TrimRight(base, "/")
	for _, api := range []string{"/sgx/certification/v4", "/tdx/certification/v4"} {
		base = strings.TrimSuffix(base, api)
	}
	return func(ctx context.Context, fmspc string) (*Collateral, error) {
		var (
			c   Collateral
			err error
			doc struct {
				TCBInfo   json.RawMessage `json:"tcbInfo"`
				Identity  json.RawMessage `json:"enclaveIdentity"`
				Signature string          `json:"signature"`
			}
		)
		get := func(address, header string) (body []byte, chain string) {
			if err != nil {
				return nil, ""
			}
			var resp *evidence.Response
			if resp, err = fetch.Get(ctx, evidence.Request{URL: address}); err != nil {
				return nil, ""
			}
			chain, err = url.PathUnescape(resp.Header.Get(header))
			return resp.Body, chain
		}
		signed := func(path, header string) (chain string) {
			body, chain := get(base+"/tdx/certification/v4/"+path, header)
			err = cmp.Or(err, json.Unmarshal(body, &doc))
			return chain
		}
		c.TCBInfoIssuerChain = signed("tcb?fmspc="+url.QueryEscape(fmspc), tcbChainHeader)
		c.TCBInfo, c.TCBInfoSignature = string(doc.TCBInfo), doc.Signature
		c.QEIdentityIssuerChain = signed("qe/identity", enclaveChainHeader)
		c.QEIdentity, c.QEIdentitySignature = string(doc.Identity), doc.Signature
		crl, chain := get(base+"/sgx/certification/v4/pckcrl?ca=platform&encoding=der", crlChainHeader)
		c.PCKCRL, c.PCKCRLIssuerChain = crlHex(crl), chain

		rootCRL := base + "/sgx/certification/v4/rootcacrl"
		if base == intelService {
			rootCRL = intelRootCRL
		}
		crl, _ = get(rootCRL, "")
		c.RootCACRL = crlHex(crl)
		if err != nil {
			return nil, fmt.Errorf("fetch collateral: %w", err)
		}
		return &c, nil
	}
}

// Intel's own service keeps the root's revocation list on another host.
const (
	intelService = "https://api.trustedservices.intel.com"
	intelRootCRL = "https://certificates.trustedservices.intel.com/IntelSGXRootCA.der"
)

// crlHex takes a revocation list as DER, PEM or hex: services send all three.
func crlHex(body []byte) string {
	if block, _ := pem.Decode(body); block != nil {
		body = block.Bytes
	} else if der, err := hex.DecodeString(strings.TrimSpace(string(body))); err == nil {
		body = der
	}
	return hex.EncodeToString(body)
}

// intelFacts is collateral that has been read, and not yet authenticated.
type intelFacts struct {
	*Collateral
	tcb             pcs.TcbInfo
	enclave         pcs.EnclaveIdentity
	pckCRL, rootCRL *x509.RevocationList
	from, until     time.Time // when all of it is valid
}

func (c *Collateral) read() (*intelFacts, error) {
	if slices.Contains([]string{c.PCKCRLIssuerChain, c.RootCACRL, c.PCKCRL, c.TCBInfoIssuerChain, c.TCBInfo,
		c.TCBInfoSignature, c.QEIdentityIssuerChain, c.QEIdentity, c.QEIdentitySignature}, "") {
		return nil, errors.New("the collateral lacks one of its nine members")
	}
	f := &intelFacts{Collateral: c}
	var pckErr, rootErr error
	f.pckCRL, pckErr = parseCRL(c.PCKCRL)
	f.rootCRL, rootErr = parseCRL(c.RootCACRL)
	err := cmp.Or(pckErr, rootErr, json.Unmarshal([]byte(c.TCBInfo), &f.tcb), json.Unmarshal([]byte(c.QEIdentity), &f.enclave))
	if err != nil {
		return nil, fmt.Errorf("read collateral: %w", err)
	}
	f.from = slices.MaxFunc([]time.Time{f.tcb.IssueDate, f.enclave.IssueDate, f.pckCRL.ThisUpdate, f.rootCRL.ThisUpdate}, time.Time.Compare)
	f.until = slices.MinFunc([]time.Time{f.tcb.NextUpdate, f.enclave.NextUpdate, f.pckCRL.NextUpdate, f.rootCRL.NextUpdate}, time.Time.Compare)
	return f, nil
}

func parseCRL(text string) (*x509.RevocationList, error) {
	der, err := hex.DecodeString(text)
	if err != nil {
		return nil, err
	}
	return x509.ParseRevocationList(der)
}

// Get answers go-tdx-guest's requests from memory, as Intel's service would.
func (f *intelFacts) Get(address string) (map[string][]string, []byte, error) {
	chain := func(header, text string) http.Header {
		return http.Header{header: {url.QueryEscape(strings.TrimRight(text, "\x00\r\n ") + "\n")}}
	}
	// Each document is one JSON value, since read parsed it, so it cannot add a member here.
	signed := func(name, document, signature string) []byte {
		return fmt.Appendf(nil, `{%q:%s,"signature":%q}`, name, document, signature)
	}
	switch address {
	case pcs.TcbInfoURL(strings.ToLower(f.tcb.Fmspc)):
		return chain(tcbChainHeader, f.TCBInfoIssuerChain), signed("tcbInfo", f.TCBInfo, f.TCBInfoSignature), nil
	case pcs.QeIdentityURL():
		return chain(enclaveChainHeader, f.QEIdentityIssuerChain), signed("enclaveIdentity", f.QEIdentity, f.QEIdentitySignature), nil
	case pcs.PckCrlURL("platform"):
		return chain(crlChainHeader, f.PCKCRLIssuerChain), f.pckCRL.Raw, nil
	}
	return nil, f.rootCRL.Raw, nil
}

package tdx_test

import (
	"crypto/sha512"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-tdx-guest/testing/testdata"

	"github.com/llmverify/llm-verify/evidence"
	ct "github.com/llmverify/llm-verify/evidence/internal/checktest"
	"github.com/llmverify/llm-verify/evidence/tdx"
	"github.com/llmverify/llm-verify/evidence/tdx/tdxtest"
)

var hardware = []string{tdx.CheckSignature, tdx.CheckDebug, tdx.CheckCollateral, tdx.CheckTCB}

func date(text string) time.Time { return ct.Must(time.Parse(time.DateOnly, text)) }

func collateral(t testing.TB, name string) *tdx.Collateral {
	return ct.Must(tdx.ParseCollateral(ct.Vector(t, "tdx/"+name+"_collateral.json")))
}

func TestRealQuotes(t *testing.T) {
	for _, c := range []struct {
		name, quote, collateral, day, check string
		outcome                             evidence.Outcome
		why                                 string
	}{
		{"version 4", "tdx_quote", "tdx_quote", "2025-07-01", tdx.CheckTCB, evidence.Passed, "UpToDate"},
		{"version 5, outdated", "tdx_quote_outdated", "tdx_quote_outdated", "2026-03-01", tdx.CheckTCB, evidence.Failed, "no TCB level matches"},
		{"expired", "tdx_quote", "tdx_quote", "2025-08-01", tdx.CheckCollateral, evidence.NotChecked, "expired"},
		{"not yet issued", "tdx_quote", "tdx_quote", "2025-06-01", tdx.CheckCollateral, evidence.NotChecked, "not issued"},
		{"another platform", "tdx_quote", "ds", "2026-10-15", tdx.CheckCollateral, evidence.NotChecked, "20A06F000000"},
		{"certificate expired", "tdx_quote", "tdx_quote", "2040-01-01", tdx.CheckSignature, evidence.NotChecked, "not on 2040"},
	} {
		t.Run(c.name, func(t *testing.T) {
			v := tdx.Verifier{Now: date(c.day), Collateral: collateral(t, c.collateral).Source()}
			_, checks := v.Verify(t.Context(), ct.Vector(t, "tdx/"+c.quote))
			ct.Want(t, checks, c.check, c.outcome, c.why)
			if got := checks.Require(hardware...); got != c.outcome {
				t.Errorf("the whole is %s, want %s", got, c.outcome)
			}
		})
	}
}

func TestWithoutCollateralNothingIsVerified(t *testing.T) {
	_, checks := tdx.Verifier{Now: date("2023-07-01")}.Verify(t.Context(), testdata.RawQuote)
	ct.Want(t, checks, tdx.CheckSignature, evidence.Passed, "Intel's root")
	ct.Want(t, checks, tdx.CheckTCB, evidence.NotChecked, "collateral")
}

func TestAlteredRealQuotesFail(t *testing.T) {
	for name, day := range map[string]string{"tdx_quote": "2025-07-01", "tdx_quote_outdated": "2026-03-01"} {
		raw := ct.Vector(t, "tdx/"+name)
		// The header, body, both signatures, the key and the enclave's report.
		for at := 0; at < 1250; at += 13 {
			altered := slices.Clone(raw)
			altered[at] ^= 1
			_, checks := tdx.Verifier{Now: date(day)}.Verify(t.Context(), altered)
			if checks.Get(tdx.CheckSignature).Outcome != evidence.Failed {
				t.Errorf("%s: a change at byte %d gives %v", name, at, checks)
			}
		}
	}
}

func TestAlteredCollateralFails(t *testing.T) {
	flip := func(text *string) {
		raw := ct.Must(hex.DecodeString(*text))
		raw[len(raw)-1] ^= 1
		*text = hex.EncodeToString(raw)
	}
	forged := tdxtest.New(date("2026-03-01")).Collateral()
	for name, alter := range map[string]func(*tdx.Collateral){
		"TCB info": func(c *tdx.Collateral) { c.TCBInfo = strings.Replace(c.TCBInfo, "OutOfDate", "UpToDate", 1) },
		"identity": func(c *tdx.Collateral) { c.QEIdentity = strings.Replace(c.QEIdentity, `"isvsvn":4`, `"isvsvn":1`, 1) },
		"PCK list": func(c *tdx.Collateral) { flip(&c.PCKCRL) },
		"CA list":  func(c *tdx.Collateral) { flip(&c.RootCACRL) },
		"issuer":   func(c *tdx.Collateral) { c.TCBInfoIssuerChain = forged.TCBInfoIssuerChain },
	} {
		for quote, day := range map[string]string{"tdx_quote": "2025-07-01", "tdx_quote_outdated": "2026-03-01"} {
			t.Run(name+"/"+quote, func(t *testing.T) {
				c := collateral(t, quote)
				alter(c)
				_, checks := tdx.Verifier{Now: date(day), Collateral: c.Source()}.Verify(t.Context(), ct.Vector(t, "tdx/"+quote))
				ct.Want(t, checks, tdx.CheckCollateral, evidence.Failed, "")
			})
		}
	}
}

func TestCollateralFromAService(t *testing.T) {
	c := collateral(t, "tdx_quote")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.RequestURI() {
		case "/tdx/certification/v4/tcb?fmspc=b0c06f000000":
			w.Header().Set("TCB-Info-Issuer-Chain", url.PathEscape(c.TCBInfoIssuerChain))
			fmt.Fprintf(w, `{"tcbInfo":%s,"signature":%q}`, c.TCBInfo, c.TCBInfoSignature)
		case "/tdx/certification/v4/qe/identity":
			w.Header().Set("SGX-Enclave-Identity-Issuer-Chain", url.PathEscape(c.QEIdentityIssuerChain))
			fmt.Fprintf(w, `{"enclaveIdentity":%s,"signature":%q}`, c.QEIdentity, c.QEIdentitySignature)
		case "/sgx/certification/v4/pckcrl?ca=platform&encoding=der":
			w.Header().Set("SGX-PCK-CRL-Issuer-Chain", url.PathEscape(c.PCKCRLIssuerChain))
			_, _ = w.Write(ct.Must(hex.DecodeString(c.PCKCRL)))
		case "/sgx/certification/v4/rootcacrl":
			fmt.Fprint(w, c.RootCACRL)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	verify := func(base string) evidence.Checks {
		v := tdx.Verifier{Now: date("2025-07-01"), Collateral: tdx.Service(evidence.Over(nil), base)}
		_, checks := v.Verify(t.Context(), ct.Vector(t, "tdx/tdx_quote"))
		return checks
	}
	ct.Passed(t, verify(server.URL+"/sgx/certification/v4/"), hardware...)
	ct.Want(t, verify(server.URL+"/wrong"), tdx.CheckCollateral, evidence.NotChecked, "HTTP 404")
}

func TestBadMachines(t *testing.T) {
	type machine = *tdxtest.Machine
	for _, c := range []struct {
		name    string
		spoil   func(machine)
		policy  func(*tdx.Policy)
		check   string
		outcome evidence.Outcome
		why     string
	}{
		{"healthy", nil, nil, tdx.CheckCompose, evidence.Passed, "pins every image"},
		{"version 5", func(m machine) { m.Version = 5 }, nil, tdx.CheckTCB, evidence.Passed, ""},
		{"not Intel's", nil, func(p *tdx.Policy) { p.Root = "" }, tdx.CheckSignature, evidence.Failed, "not to the pinned"},
		{"debug", func(m machine) { m.Debug = true }, nil, tdx.CheckDebug, evidence.Failed, ""},
		{"revoked", func(m machine) { m.Revoked = true }, nil, tdx.CheckRevocation, evidence.Failed, "revoked"},
		{"revoked, version 5", func(m machine) { m.Revoked, m.Version = true, 5 }, nil, tdx.CheckRevocation, evidence.Failed, "revoked"},
		{"out of date", func(m machine) { m.Status = "OutOfDate" }, nil, tdx.CheckTCB, evidence.Failed, "OutOfDate"},
		{"hardening", func(m machine) { m.Status = tdx.SWHardeningNeeded }, nil, tdx.CheckTCB, evidence.Passed, "SWHardeningNeeded"},
		{"strict", func(m machine) { m.Status = tdx.SWHardeningNeeded }, func(p *tdx.Policy) { p.Statuses = []tdx.Status{tdx.UpToDate} }, tdx.CheckTCB, evidence.Failed, ""},
		{"a revoked level", func(m machine) { m.Status = "Revoked" }, func(p *tdx.Policy) { p.Statuses = []tdx.Status{"Revoked"} }, tdx.CheckTCB, evidence.Failed, ""},
		{"another image", nil, func(p *tdx.Policy) { p.Images[0].RTMR2[9]++ }, tdx.CheckRegisters, evidence.Failed, ""},
		{"no images", nil, func(p *tdx.Policy) { p.Images = nil }, tdx.CheckRegisters, evidence.NotChecked, ""},
		{"another compose", nil, func(p *tdx.Policy) { p.Composes[0] = tdx.IntelRoot }, tdx.CheckCompose, evidence.Failed, "allow-list"},
		{"another file", func(m machine) { m.Software.AppCompose += " " }, nil, tdx.CheckCompose, evidence.Failed, "hashes to"},
		{"a floating tag", func(m machine) { m.Boot(`{"docker_compose_file":"services: {a: {image: 'a:latest'}}"}`) }, nil, tdx.CheckCompose, evidence.Failed, "not pinned"},
		{"two hashes", func(m machine) { m.Software.Log = append(m.Software.Log[:1:1], m.Software.Log...) }, nil, tdx.CheckEvents, evidence.Failed, "2 compose-hash"},
		{"a hash logged after boot", func(m machine) { slices.Reverse(m.Software.Log) }, nil, tdx.CheckEvents, evidence.Failed, "0 compose-hash"},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := tdxtest.New(date("2026-01-01"))
			if c.spoil != nil {
				c.spoil(m)
			}
			v := m.Verifier()
			if c.policy != nil {
				c.policy(&v.Policy)
			}
			q, checks := v.Verify(t.Context(), m.Quote([64]byte{7}))
			checks.Run(func(c *evidence.Checks) {
				_, more := v.Inspect(q, m.Software)
				*c = append(*c, more...)
			})
			ct.Want(t, checks, c.check, c.outcome, c.why)
		})
	}
}

func TestRealEventLog(t *testing.T) {
	data := ct.Vector(t, "tdx/ds_event_log.json")
	expected := ct.Decode[map[string]tdx.Register](t, ct.Vector(t, "tdx/ds_event_log.expected.json"))
	var q tdx.Quote
	for i := range q.RTMR {
		q.RTMR[i] = expected[fmt.Sprintf("rtmr%d_hex", i)]
	}
	for _, form := range [][]byte{data, ct.Must(json.Marshal(string(data)))} {
		log := ct.Decode[tdx.Log](t, form)
		if got := ct.Must(log.Replay()); got != q.RTMR {
			t.Fatalf("replayed to %v", got)
		}
		if compose, _ := (tdx.Policy{}).Inspect(&q, tdx.Software{Log: log}); !strings.HasPrefix(compose, "6e6f3898") {
			t.Errorf("compose hash %q", compose)
		}
		for i := range log {
			_, checks := tdx.Policy{}.Inspect(&q, tdx.Software{Log: slices.Delete(slices.Clone(log), i, i+1)})
			ct.Want(t, checks, tdx.CheckEvents, evidence.Failed, "does not replay")
		}
	}
}

func TestEventDigests(t *testing.T) {
	digest := sha512.Sum384([]byte(`{"name":"a<b","payload":"0aff","type":134217729}`))
	got := ct.Must(tdx.Log{{Register: 3, Type: tdx.RuntimeEvent, Name: "a<b", Payload: "0AFF", Version: 2}}.Replay())
	if got[3] != sha512.Sum384(append(make([]byte, 48), digest[:]...)) {
		t.Error("a version 2 event has the wrong digest")
	}
	for _, bad := range []tdx.Event{
		{Register: 4}, {Register: -1}, {Register: 0, Digest: "00"}, {Register: 3, Type: 1},
		{Register: 3, Type: tdx.RuntimeEvent, Name: "compose-hash:"}, {Register: 3, Type: tdx.RuntimeEvent, Version: 3},
	} {
		if _, err := (tdx.Log{bad}).Replay(); err == nil {
			t.Errorf("%+v was accepted", bad)
		}
	}
}

func FuzzQuote(f *testing.F) {
	m := tdxtest.New(date("2026-01-01"))
	f.Add(m.Quote([64]byte{7}))
	m.Version = 5
	f.Add(m.Quote([64]byte{7}))
	v := m.Verifier()
	f.Fuzz(func(t *testing.T, raw []byte) {
		q, checks := v.Verify(t.Context(), raw)
		if checks.Get(tdx.CheckSignature).Outcome == evidence.Passed && (q.ReportData != [64]byte{7} || q.MRTD != m.Image.MRTD) {
			t.Fatal("an altered quote passed")
		}
	})
}

func FuzzDocuments(f *testing.F) {
	m := tdxtest.New(date("2026-01-01"))
	f.Add(ct.Must(json.Marshal(m.Collateral())))
	f.Add(ct.Must(json.Marshal(m.Software.Log)))
	v, raw := m.Verifier(), m.Quote([64]byte{})
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := tdx.ParseCollateral(data); err == nil {
			v.Collateral = c.Source()
			v.Verify(t.Context(), raw)
		}
		var log tdx.Log
		if json.Unmarshal(data, &log) == nil {
			v.Inspect(&tdx.Quote{}, tdx.Software{Log: log})
		}
	})
}

func BenchmarkVerify(b *testing.B) {
	v, raw := tdx.Verifier{Now: date("2025-07-01"), Collateral: collateral(b, "tdx_quote").Source()}, ct.Vector(b, "tdx/tdx_quote")
	for b.Loop() {
		v.Verify(b.Context(), raw)
	}
}

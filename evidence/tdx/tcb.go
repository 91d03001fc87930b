package tdx

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-tdx-guest/pcs"

	"github.com/llmverify/llm-verify/evidence"
)

// A Status is Intel's word on a component's patch level.
type Status = pcs.TcbComponentStatus

// The statuses that are accepted unless a [Policy] lists others.
const (
	UpToDate          = pcs.TcbComponentStatusUpToDate
	SWHardeningNeeded = pcs.TcbComponentStatusSwHardeningNeeded
)

// A level is the status of one component.
type level struct {
	component  string
	status     Status
	advisories []string
}

func (l level) reason() error {
	if len(l.advisories) == 0 {
		return evidence.Reason("the %s is %s", l.component, l.status)
	}
	return evidence.Reason("the %s is %s (%s)", l.component, l.status, strings.Join(l.advisories, ", "))
}

// levels finds the status of the platform, the TDX module and the quoting
// enclave, as the TCB info and enclave identity sections of Intel's
// Provisioning Certification Service API describe. Intel lists levels from the
// highest down, and the first that a component reaches is its own.
func (f *intelFacts) levels(q *Quote) (levels []level, err error) {
	add := func(component string, list []pcs.TcbLevel, reached func(pcs.Tcb) bool) {
		i := slices.IndexFunc(list, func(l pcs.TcbLevel) bool { return reached(l.Tcb) })
		if i >= 0 {
			levels = append(levels, level{component, list[i].TcbStatus, list[i].AdvisoryIDs})
		} else if err == nil {
			err = evidence.Reason("no TCB level matches the %s", component)
		}
	}
	body, platform := q.v4.GetTdQuoteBody(), q.platform.TCB
	svn, module := body.GetTeeTcbSvn(), f.tcb.TdxModule
	// From major version 1 a module has levels of its own, for the first two numbers.
	skip := 0
	if major := svn[1]; major > 0 {
		skip = 2
		i := slices.IndexFunc(f.tcb.TdxModuleIdentities, func(m pcs.TdxModuleIdentity) bool {
			return strings.EqualFold(m.ID, fmt.Sprintf("TDX_%02X", major))
		})
		if i < 0 {
			return nil, evidence.Reason("the collateral knows no TDX module of version %d", major)
		}
		m := f.tcb.TdxModuleIdentities[i]
		module = pcs.TdxModule{Mrsigner: m.Mrsigner, Attributes: m.Attributes, AttributesMask: m.AttributesMask}
		add("TDX module", m.TcbLevels, func(t pcs.Tcb) bool { return uint32(svn[0]) >= t.Isvsvn })
	}
	if !bytes.Equal(body.GetMrSignerSeam(), module.Mrsigner.Bytes) || !masked(body.GetSeamAttributes(), module.AttributesMask, module.Attributes) {
		return nil, evidence.Reason("the TDX module is not Intel's")
	}
	add("platform", f.tcb.TcbLevels, func(t pcs.Tcb) bool {
		return platform.PCESvn >= t.Pcesvn && atLeast(platform.CPUSvnComponents, t.SgxTcbcomponents, 0) && atLeast(svn, t.TdxTcbcomponents, skip)
	})

	report, want := q.enclave().GetQeReport(), f.enclave
	if !bytes.Equal(report.GetMrSigner(), want.Mrsigner.Bytes) || report.GetIsvProdId() != uint32(want.IsvProdID) ||
		!masked(report.GetAttributes(), want.AttributesMask, want.Attributes) ||
		!masked(binary.LittleEndian.AppendUint32(nil, report.GetMiscSelect()), want.MiscselectMask, want.Miscselect) {
		return nil, evidence.Reason("the quoting enclave is not Intel's")
	}
	add("quoting enclave", want.TcbLevels, func(t pcs.Tcb) bool { return report.GetIsvSvn() >= t.Isvsvn })
	return levels, err
}

func atLeast(have []byte, want []pcs.TcbComponent, skip int) bool {
	return len(have) == len(want) &&
		slices.EqualFunc(have[skip:], want[skip:], func(h byte, w pcs.TcbComponent) bool { return h >= w.Svn })
}

func masked(have []byte, mask, want pcs.HexBytes) bool {
	if len(have) != len(mask.Bytes) || len(have) != len(want.Bytes) {
		return false
	}
	for i := range have {
		if have[i]&mask.Bytes[i] != want.Bytes[i] {
			return false
		}
	}
	return true
}

package tdx

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"

	"github.com/llmverify/llm-verify/evidence"
)

// A Policy is what a verifier accepts. An empty allow-list allows nothing and
// refuses nothing: its check is not made.
type Policy struct {
	// Root is the SHA-256, in hex, of the root certificate. It defaults to [IntelRoot].
	Root string `json:"root,omitempty"`
	// Statuses defaults to UpToDate and SWHardeningNeeded. Revoked is never accepted.
	Statuses []Status `json:"tcb_statuses,omitempty"`
	Images   []Image  `json:"images,omitempty"`
	// Composes lists SHA-256 hashes of app-compose files.
	Composes []string `json:"compose_hashes,omitempty"`
}

// An Image is the boot registers of an operating system on one size of machine.
type Image struct {
	Name  string   `json:"name,omitempty"`
	MRTD  Register `json:"mrtd"`
	RTMR0 Register `json:"rtmr0"`
	RTMR1 Register `json:"rtmr1"`
	RTMR2 Register `json:"rtmr2"`
}

// Validate reports a policy that cannot mean what its author intended.
func (p Policy) Validate() error {
	for _, hash := range append([]string{cmp.Or(p.Root, IntelRoot)}, p.Composes...) {
		if raw, err := hex.DecodeString(BareHash(hash)); err != nil || len(raw) != sha256.Size {
			return fmt.Errorf("%.80q is not a SHA-256 hash", hash)
		}
	}
	for i, image := range p.Images {
		if slices.Contains([]Register{image.MRTD, image.RTMR0, image.RTMR1, image.RTMR2}, Register{}) {
			return fmt.Errorf("image %d needs mrtd, rtmr0, rtmr1 and rtmr2", i+1)
		}
	}
	return nil
}

// BareHash returns a hash as lowercase hex, without "sha256:" or "0x".
func BareHash(text string) string {
	return strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "sha256:"), "0x")
}

func (p Policy) accepts(status Status) bool {
	if len(p.Statuses) == 0 {
		return status == UpToDate || status == SWHardeningNeeded
	}
	return status == UpToDate || status != "Revoked" && slices.Contains(p.Statuses, status)
}

// Software is what a trust domain offers to explain its registers. Either part may be absent.
type Software struct {
	Log Log
	// AppCompose is dstack's app-compose.json, byte for byte.
	AppCompose string
}

// Inspect checks the boot registers, the event log and the compose file of a
// quote that has been verified, and stops at the first failure. It returns the
// compose hash that the hardware measured, if there is one.
func (p Policy) Inspect(q *Quote, s Software) (compose string, checks evidence.Checks) {
	// dstack has the host put 01 and the hash here, and will not boot another file.
	if q.MRConfigID[0] == 1 && [15]byte(q.MRConfigID[33:]) == [15]byte{} {
		compose = hex.EncodeToString(q.MRConfigID[1:33])
	}
	checks.Run(
		func(c *evidence.Checks) { p.registers(c, q) },
		func(c *evidence.Checks) {
			if len(s.Log) == 0 {
				c.Skip(CheckEvents, "no event log was published")
				return
			}
			logged, err := replay(q, s.Log)
			switch {
			case err != nil:
				c.Fail(CheckEvents, "%v", err)
			case compose != "" && logged != compose:
				c.Fail(CheckEvents, "the log's compose hash %.64s is not MRCONFIGID's %s", logged, compose)
			default:
				compose = logged
				c.Pass(CheckEvents, "%d events replay to the quote's registers, with one compose hash", len(s.Log))
			}
		},
		func(c *evidence.Checks) { p.compose(c, compose, s.AppCompose) },
	)
	return compose, checks
}

func (p Policy) registers(c *evidence.Checks, q *Quote) {
	i := slices.IndexFunc(p.Images, func(image Image) bool {
		return image == Image{image.Name, q.MRTD, q.RTMR[0], q.RTMR[1], q.RTMR[2]}
	})
	switch {
	case len(p.Images) == 0:
		c.Skip(CheckRegisters, "no images are on your allow-list, so any system could have booted")
	case i < 0:
		c.Fail(CheckRegisters, "no allowed image has MRTD %s, RTMR0 %s, RTMR1 %s and RTMR2 %s", q.MRTD, q.RTMR[0], q.RTMR[1], q.RTMR[2])
	default:
		c.Pass(CheckRegisters, "MRTD and RTMR0 to RTMR2 are those of allowed image %s", cmp.Or(p.Images[i].Name, fmt.Sprint(i+1)))
	}
}

func replay(q *Quote, log Log) (compose string, err error) {
	registers, err := log.Replay()
	if err != nil {
		return "", err
	}
	for i, r := range registers {
		// A log may leave the boot events out.
		if r != q.RTMR[i] && (i == 3 || r != Register{}) {
			return "", evidence.Reason("the log does not replay to RTMR%d", i)
		}
	}
	return log.compose()
}

func (p Policy) compose(c *evidence.Checks, measured, file string) {
	if measured == "" {
		if len(p.Composes) > 0 {
			c.Unsure(CheckCompose, "the quote measures no compose hash")
		} else {
			c.Skip(CheckCompose, "the quote measures no compose hash")
		}
		return
	}
	if sum := sha256.Sum256([]byte(file)); file != "" && hex.EncodeToString(sum[:]) != measured {
		c.Fail(CheckCompose, "the published compose file hashes to %s, and the hardware measured %.64s", hex.EncodeToString(sum[:]), measured)
		return
	}
	switch {
	case len(p.Composes) == 0:
		c.Skip(CheckCompose, "no compose hashes are on your allow-list; this one is %.64s", measured)
	case !slices.ContainsFunc(p.Composes, func(allowed string) bool { return BareHash(allowed) == measured }):
		c.Fail(CheckCompose, "the compose hash %.64s is not on your allow-list", measured)
	case file == "":
		c.Pass(CheckCompose, "%s is on your allow-list; the file is not published, so its images were not read", measured)
	default:
		if err := pinsImages(file); err != nil {
			c.Fail(CheckCompose, "%v", err)
			return
		}
		c.Pass(CheckCompose, "%s is on your allow-list, and pins every image by digest", measured)
	}
}

// pinsImages refuses a compose file whose hash would survive a change of image.
// It is given only files that the user has allowed.
func pinsImages(appCompose string) error {
	var app struct {
		File string `json:"docker_compose_file"`
	}
	var docker struct {
		Services map[string]struct{ Image string }
	}
	if err := cmp.Or(json.Unmarshal([]byte(appCompose), &app), yaml.Unmarshal([]byte(app.File), &docker)); err != nil {
		return fmt.Errorf("read the compose file: %w", err)
	}
	if len(docker.Services) == 0 {
		return evidence.Reason("the compose file names no services")
	}
	var loose []string
	for name, service := range docker.Services {
		_, digest, _ := strings.Cut(service.Image, "@sha256:")
		if raw, err := hex.DecodeString(digest); err != nil || len(raw) != sha256.Size {
			loose = append(loose, name)
		}
	}
	if len(loose) > 0 {
		return evidence.Reason("the image of service %.60q is not pinned by digest", slices.Min(loose))
	}
	return nil
}

package seal

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ecdsa"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/llmverify/llm-verify/evidence"
)

// A LogEntry is an entry of a Rekor v1 transparency log, with its proofs.
type LogEntry struct {
	Body           []byte `json:"body"`
	IntegratedTime int64  `json:"integratedTime"`
	LogID          string `json:"logID"`
	LogIndex       int64  `json:"logIndex"`
	Verification   struct {
		InclusionProof struct {
			Checkpoint string `json:"checkpoint"`
			Hashes     []Hash `json:"hashes"`
			LogIndex   int64  `json:"logIndex"`
			RootHash   Hash   `json:"rootHash"`
			TreeSize   int64  `json:"treeSize"`
		} `json:"inclusionProof"`
		SignedEntryTimestamp []byte `json:"signedEntryTimestamp"`
	} `json:"verification"`
}

// A LogSource finds the entries for a digest, given as "sha256:" and hex.
type LogSource func(ctx context.Context, digest string) ([]*LogEntry, error)

// ParseLogEntries reads entries as Rekor serves them: an object keyed by their ids.
func ParseLogEntries(data []byte) ([]*LogEntry, error) {
	var byID map[string]LogEntry
	if err := json.Unmarshal(data, &byID); err != nil {
		return nil, fmt.Errorf("read the log entry: %w", err)
	}
	var entries []*LogEntry
	for _, e := range byID {
		entries = append(entries, &e)
	}
	slices.SortFunc(entries, func(a, b *LogEntry) int { return cmp.Compare(a.LogIndex, b.LogIndex) })
	return entries, nil
}

// maxLogEntries bounds a search, since anyone can log any digest.
const maxLogEntries = 16

// Rekor returns a LogSource that searches the Rekor v1 server at base.
func Rekor(fetch evidence.Fetch, base string) LogSource {
	api := strings.TrimRight(base, "/") + "/api/v1/"
	return func(ctx context.Context, digest string) (entries []*LogEntry, err error) {
		resp, err := fetch.PostJSON(ctx, api+"index/retrieve", map[string]string{"hash": digest})
		if err != nil {
			return nil, err
		}
		var ids []string
		if err := json.Unmarshal(resp.Body, &ids); err != nil {
			return nil, fmt.Errorf("the log's search answered HTTP %d, and not with a list", resp.Status)
		}
		for _, id := range ids[:min(len(ids), maxLogEntries)] {
			if resp, err = fetch.Get(ctx, evidence.Request{URL: api + "log/entries/" + url.PathEscape(id)}); err != nil {
				return nil, err
			}
			found, err := ParseLogEntries(resp.Body)
			if err != nil {
				return nil, err
			}
			entries = append(entries, found...)
		}
		return entries, nil
	}
}

func (a *attestation) logged(ctx context.Context, c *evidence.Checks, b *Bundle, signer *ecdsa.PublicKey) {
	if a.Log == nil || b == nil {
		c.Skip(CheckLog, "needs a verified bundle, and its log entry")
		return
	}
	logKey, err := ParsePublicKey(a.LogKey)
	if err != nil {
		c.Unsure(CheckLog, "needs the log's key, without which anyone can make up a tree: %v", err)
		return
	}
	entries, err := a.Log(ctx, Digest(b.signed))
	if err != nil {
		c.Unsure(CheckLog, "%v", err)
		return
	}
	i := slices.IndexFunc(entries, func(e *LogEntry) bool { return e.records(b, signer) })
	if i < 0 {
		c.Unsure(CheckLog, "none of the %d entries found records this bundle under its signer's key", len(entries))
		return
	}
	e := entries[i]
	if err := e.verify(logKey); err != nil {
		c.Fail(CheckLog, "%v", err)
		return
	}
	c.Pass(CheckLog, "the bundle is entry %d of the log, since %s, under a signed checkpoint; witnesses are not checked",
		e.LogIndex, stamp(time.Unix(e.IntegratedTime, 0)))
}

// records reports whether the entry is the signer's record of the bundle.
func (e *LogEntry) records(b *Bundle, signer *ecdsa.PublicKey) bool {
	var body struct {
		Kind string
		Spec struct {
			Data struct {
				Hash struct{ Algorithm, Value string }
			}
			Signature struct {
				Content   []byte
				PublicKey struct{ Content []byte }
			}
		}
	}
	if json.Unmarshal(e.Body, &body) != nil || body.Kind != "hashedrekord" {
		return false
	}
	hash, signature := body.Spec.Data.Hash, body.Spec.Signature
	key, err := ParsePublicKey(signature.PublicKey.Content)
	return err == nil && key.Equal(signer) && hash.Algorithm+":"+hash.Value == Digest(b.signed) && signedP256(key, b.signed, signature.Content)
}

func (e *LogEntry) verify(logKey *ecdsa.PublicKey) error {
	proof := &e.Verification.InclusionProof
	path := make(tlog.RecordProof, len(proof.Hashes))
	for i, h := range proof.Hashes {
		path[i] = tlog.Hash(h)
	}
	// Past 2^62 tlog's search for a power of two overflows, and never ends.
	if proof.TreeSize > 1<<62 || tlog.CheckRecord(path, proof.TreeSize, tlog.Hash(proof.RootHash), proof.LogIndex, tlog.RecordHash(e.Body)) != nil {
		return errors.New("the inclusion proof does not lead from the entry to the log's root")
	}

	// A checkpoint is a signed note: origin, size and root, a blank line, then signatures.
	note, signatures, _ := strings.Cut(proof.Checkpoint, "\n\n")
	lines := strings.Split(note, "\n")
	if len(lines) < 3 || lines[1] != strconv.FormatInt(proof.TreeSize, 10) || lines[2] != base64.StdEncoding.EncodeToString(proof.RootHash[:]) {
		return errors.New("the checkpoint is for another tree")
	}
	const keyHint = 4
	if !slices.ContainsFunc(strings.Fields(signatures), func(field string) bool {
		raw, err := base64.StdEncoding.DecodeString(field)
		return err == nil && len(raw) > keyHint && signedP256(logKey, []byte(note+"\n"), raw[keyHint:])
	}) {
		return errors.New("the log's key did not sign the checkpoint")
	}

	var promise bytes.Buffer
	fmt.Fprintf(&promise, `{"body":%q,"integratedTime":%d,"logID":%q,"logIndex":%d}`,
		base64.StdEncoding.EncodeToString(e.Body), e.IntegratedTime, e.LogID, e.LogIndex)
	if _, err := hex.DecodeString(e.LogID); err != nil || !signedP256(logKey, promise.Bytes(), e.Verification.SignedEntryTimestamp) {
		return errors.New("the log's key did not sign the entry's timestamp")
	}
	return nil
}

// Package weights makes and checks ZeroSignal's weights digests.
//
// [HashFiles] and [Fold] make a digest, [Checker.Check] examines the one that a
// node advertises, and [Consensus] compares operators. A digest is its
// operator's own word: it shows accidental drift, and clears nobody.
package weights

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// A Digest is "sha256:" and 64 lowercase hex digits. It does not show whether
// it is one file's hash or a fold.
type Digest string

const digestPrefix = "sha256:"

// ParseDigest reads a digest of either case.
func ParseDigest(text string) (Digest, error) {
	digits, ok := strings.CutPrefix(strings.ToLower(text), digestPrefix)
	if raw, err := hex.DecodeString(digits); !ok || err != nil || len(raw) != sha256.Size {
		return "", fmt.Errorf("%.80q is not sha256: and 64 hex digits", text)
	}
	return Digest(digestPrefix + digits), nil
}

// DigestOf returns the digest of a file with this content.
func DigestOf(content []byte) Digest {
	sum := sha256.Sum256(content)
	return digestFrom(sum[:])
}

func digestFrom(sum []byte) Digest { return Digest(digestPrefix + hex.EncodeToString(sum)) }

// Fold returns the digest of a model from those of its files: for one file its
// own, and for several a hash of their sorted set, without names or sizes.
func Fold(files ...Digest) (Digest, error) {
	set := make([]string, len(files))
	for i, file := range files {
		d, err := ParseDigest(string(file))
		if err != nil {
			return "", err
		}
		set[i] = string(d)
	}
	if len(set) == 1 {
		return Digest(set[0]), nil
	}
	slices.Sort(set)
	if set = slices.Compact(set); len(set) < 2 {
		return "", errors.New("a set of files needs at least two with different content")
	}
	return DigestOf([]byte("zs-weights-digest-v2\x00" + strings.Join(set, "\n"))), nil
}

// A File is one artifact of a model. Its Digest is empty while unknown.
type File struct {
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	Digest Digest `json:"digest"`
}

// Digests returns the digest of each file.
func Digests(files []File) []Digest {
	digests := make([]Digest, len(files))
	for i, f := range files {
		digests[i] = f.Digest
	}
	return digests
}

// HashFiles hashes files in parallel. It calls progress, unless that is nil,
// with each number of bytes hashed, from several goroutines.
func HashFiles(ctx context.Context, paths []string, progress func(n int)) ([]File, error) {
	files := make([]File, len(paths))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, path := range paths {
		group.Go(func() (err error) {
			files[i], err = hashFile(ctx, path, progress)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return files, nil
}

// readSize fits a processor's second-level cache, where the hash then finds it.
const readSize = 256 << 10

func hashFile(ctx context.Context, path string, progress func(int)) (File, error) {
	in, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer in.Close()
	file, hash, buffer := File{Path: path}, sha256.New(), make([]byte, readSize)
	for ctx.Err() == nil {
		n, err := in.Read(buffer)
		if err == io.EOF {
			file.Digest = digestFrom(hash.Sum(nil))
			return file, nil
		}
		if err != nil {
			return File{}, err
		}
		hash.Write(buffer[:n])
		if file.Size += int64(n); progress != nil {
			progress(n)
		}
	}
	return File{}, context.Cause(ctx)
}

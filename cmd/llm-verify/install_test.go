package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/llmverify/llm-verify/internal/testenv"
)

// serveReleases serves a releases page whose archives hold the program. The
// latest release and 1.2.0 are whole; the others are named for what is wrong with them.
func serveReleases(t *testing.T, program string) string {
	content := func(name string) fs.FS { return fstest.MapFS{name: {Data: []byte(program), Mode: 0o755}} }
	var tarred, zipped bytes.Buffer
	gz := gzip.NewWriter(&tarred)
	tw, zw := tar.NewWriter(gz), zip.NewWriter(&zipped)
	check(t, errors.Join(tw.AddFS(content("llm-verify")), tw.Close(), gz.Close(), zw.AddFS(content("llm-verify.exe")), zw.Close()))

	site, sums := fstest.MapFS{}, ""
	for name, archive := range map[string][]byte{
		"llm-verify_" + runtime.GOOS + "_" + runtime.GOARCH + ".tar.gz": tarred.Bytes(), "llm-verify_windows_amd64.zip": zipped.Bytes(),
	} {
		sums += fmt.Sprintf("%x  %s\n", sha256.Sum256(archive), name)
		for _, release := range []string{"latest/download/", "download/v1.2.0/", "download/vunlisted/"} {
			site[release+name] = &fstest.MapFile{Data: archive}
		}
		site["download/valtered/"+name] = &fstest.MapFile{Data: append(bytes.Clone(archive), 0)}
	}
	for _, release := range []string{"latest/download/", "download/v1.2.0/", "download/valtered/"} {
		site[release+"checksums.txt"] = &fstest.MapFile{Data: []byte(sums)}
	}
	site["download/vunlisted/checksums.txt"] = &fstest.MapFile{}
	server := httptest.NewServer(http.FileServerFS(site))
	t.Cleanup(server.Close)
	return server.URL
}

func TestInstallScripts(t *testing.T) {
	const old, program = "the old program", "#!/bin/sh\necho llm-verify 1.2.0\n"
	releases := serveReleases(t, program)
	for shell, c := range map[string]struct{ script, file string }{"sh": {"install.sh", "llm-verify"}, "pwsh": {"install.ps1", "llm-verify.exe"}} {
		for version, want := range map[string]struct{ says, file string }{
			"":         {"Installed", program},
			"v1.2.0":   {"Installed", program},
			"altered":  {"has the SHA-256 sum", old},
			"unlisted": {"does not list", old},
			"9.9.9":    {"could not download", old},
			"../x":     {"should be a release", old},
		} {
			t.Run(shell+"/"+version, func(t *testing.T) {
				testenv.Program(t, "curl")
				dir := filepath.Join(t.TempDir(), "my programs")
				check(t, os.CopyFS(dir, fstest.MapFS{c.file: {Data: []byte(old)}}))
				cmd := exec.CommandContext(t.Context(), testenv.Program(t, shell), filepath.Join(testenv.Root(t), "scripts", c.script))
				cmd.Env = append(cmd.Environ(), "LLM_VERIFY_RELEASES_URL="+releases, "LLM_VERIFY_VERSION="+version, "LLM_VERIFY_INSTALL_DIR="+dir,
					"POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1")
				out, err := cmd.CombinedOutput()
				if (err == nil) != (want.file == program) || !strings.Contains(string(out), want.says) {
					t.Errorf("%v, want %q in:\n%s", err, want.says, out)
				}
				left, _ := os.ReadDir(dir)
				if got, _ := os.ReadFile(filepath.Join(dir, c.file)); string(got) != want.file || len(left) != 1 {
					t.Errorf("the directory holds %v, and the program is %q", left, got)
				}
			})
		}
	}
}

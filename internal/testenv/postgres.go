package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
)

// A PostgresServer is a test's own PostgreSQL, on loopback.
type PostgresServer struct {
	t        testing.TB
	bin, dir string
	port     string
	// as is what a command begins with to run as the postgres user.
	as []string
}

// Postgres starts a server that lasts as long as the test. It takes a second or
// two, so share one between subtests.
func Postgres(t testing.TB) *PostgresServer {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // Debian keeps it off PATH
	if len(found) == 0 {
		found = []string{Program(t, "initdb")}
	}
	// Not t.TempDir, whose parent the postgres user cannot enter.
	dir, err := os.MkdirTemp("", "llm-verify-postgres") //nolint:usetesting // See above.
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	p := &PostgresServer{t: t, bin: filepath.Dir(found[len(found)-1]), dir: dir, port: FreePort(t)}
	if os.Getuid() == 0 { // it refuses to run as root
		u, err := user.Lookup("postgres")
		must(t, err)
		uid, _ := strconv.Atoi(u.Uid)
		gid, _ := strconv.Atoi(u.Gid)
		must(t, os.Chown(dir, uid, gid))
		p.as = []string{Program(t, "setpriv"), "--reuid", u.Uid, "--regid", u.Gid, "--clear-groups"}
	}
	p.run("initdb", "--pgdata", "data", "--username", "test", "--auth", "trust", "--encoding", "UTF8", "--locale", "C", "--no-sync")
	p.Start()
	t.Cleanup(func() { _ = p.command("pg_ctl", "stop", "--pgdata", "data", "--mode", "immediate").Run() }) // it may have been left crashed
	return p
}

// Database makes an empty database, and returns its address.
func (p *PostgresServer) Database(t testing.TB) string {
	t.Helper()
	name := "test_" + strconv.FormatUint(databases.Add(1), 10)
	if out, err := p.command("createdb", "--host", "127.0.0.1", "--port", p.port, "--username", "test", name).CombinedOutput(); err != nil {
		t.Fatalf("createdb: %v\n%s", err, out)
	}
	return fmt.Sprintf("postgres://test@127.0.0.1:%s/%s?sslmode=disable", p.port, name)
}

var databases atomic.Uint64

// Start starts the server, and waits until it answers.
func (p *PostgresServer) Start() {
	p.run("pg_ctl", "start", "--pgdata", "data", "--log", "log", "--wait", "--options",
		"-c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c max_connections=300 -c port="+p.port)
}

// Crash stops the server without a checkpoint, so that Start must recover.
func (p *PostgresServer) Crash() { p.run("pg_ctl", "stop", "--pgdata", "data", "--mode", "immediate") }

func (p *PostgresServer) command(name string, args ...string) *exec.Cmd {
	line := slices.Concat(p.as, []string{filepath.Join(p.bin, name)}, args)
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Dir = p.dir
	return cmd
}

func (p *PostgresServer) run(name string, args ...string) {
	p.t.Helper()
	if out, err := p.command(name, args...).CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(p.dir, "log"))
		p.t.Fatalf("%s: %v\n%s%s", name, err, out, log)
	}
}

// FreePort returns a loopback port that nothing listens on just now.
func FreePort(t testing.TB) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

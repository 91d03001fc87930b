// Package store opens the service's database, which is a SQLite file or a
// PostgreSQL server, and keeps its schema current. The same SQL runs on both.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	_ "modernc.org/sqlite" // the driver
)

//go:embed migrations/*.sql
var migrations embed.FS

// A DB is an open database. Its own methods only read: write with [DB.Tx].
type DB struct {
	*sql.DB
	// Jobs is River's view of the database.
	Jobs riverdriver.Driver[*sql.Tx]
	// ForUpdate ends a SELECT whose rows the transaction will change. SQLite
	// needs none, since it has one writer.
	ForUpdate string

	writer *sql.DB
	lock   *flock.Flock
}

// IsPostgres reports whether an address names a PostgreSQL server. Any other is a file's path.
func IsPostgres(address string) bool {
	return strings.HasPrefix(address, "postgres://") || strings.HasPrefix(address, "postgresql://")
}

// CheckAddress returns an error for what is neither a path nor a PostgreSQL address. It does not quote one, which may hold a password.
func CheckAddress(address string) error {
	if !IsPostgres(address) && (address == "" || address == ":memory:" || strings.Contains(address, "://") || strings.Contains(address, "host=")) {
		return errors.New("the database must be a SQLite file's path, or an address that begins postgres://")
	}
	return nil
}

// Open opens a database, and creates or upgrades its tables.
func Open(ctx context.Context, address string) (*DB, error) {
	db, open := &DB{}, (*DB).openSQLite
	if IsPostgres(address) {
		open = (*DB).openPostgres
	}
	if err := open(db, ctx, address); err != nil {
		db.Close()
		return nil, fmt.Errorf("open the database: %w", err)
	}
	return db, nil
}

const sqliteReaders, postgresConnections = 8, 16

func (db *DB) openSQLite(ctx context.Context, path string) error {
	// It holds private references, so it is made here with a narrow mode, which SQLite's side files copy.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	name := "file:" + (&url.URL{Path: path}).EscapedPath() + "?_pragma=busy_timeout(30000)"
	if db.writer, err = sql.Open("sqlite", name+"&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=cache_size(-16000)&_txlock=immediate"); err != nil {
		return err
	}
	db.writer.SetMaxOpenConns(1)
	if db.DB, err = sql.Open("sqlite", name+"&_pragma=query_only(1)"); err != nil {
		return err
	}
	db.SetMaxOpenConns(sqliteReaders)
	db.SetMaxIdleConns(sqliteReaders)
	db.Jobs, db.lock = riversqlite.New(db.writer), flock.New(path+".lock")
	return db.migrate(ctx, goose.DialectSQLite3)
}

// migrationLock is an advisory lock that makes copies take turns to migrate.
const migrationLock = 0x6c6c6d76

func (db *DB) openPostgres(ctx context.Context, address string) error {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		return err
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 10 * time.Second
	}
	db.DB = stdlib.OpenDB(*config)
	db.SetMaxOpenConns(postgresConnections)
	db.SetMaxIdleConns(postgresConnections)
	db.writer, db.Jobs, db.ForUpdate = db.DB, riverdatabasesql.New(db.DB), " FOR UPDATE"
	return db.Tx(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1)`, migrationLock); err != nil {
			return err
		}
		return db.migrate(ctx, goose.DialectPostgres)
	})
}

func (db *DB) migrate(ctx context.Context, dialect goose.Dialect) error {
	files, _ := fs.Sub(migrations, "migrations") // the name is valid
	own, err := goose.NewProvider(dialect, db.writer, files)
	if err != nil {
		return err
	}
	if stored, known, err := own.GetVersions(ctx); err != nil {
		return err
	} else if stored > known {
		return fmt.Errorf("its schema has version %d, and this llm-verify knows up to %d: upgrade it", stored, known)
	}
	jobs, err := rivermigrate.New(db.Jobs, &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	if _, err := jobs.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}
	_, err = own.Up(ctx)
	return err
}

// Occupy makes this the only process that works a SQLite file, and so frees at
// once the jobs that a killed one held. On PostgreSQL they wait for their timeout.
func (db *DB) Occupy(ctx context.Context) error {
	if db.lock == nil {
		return nil
	}
	if ok, err := db.lock.TryLock(); err != nil {
		return err
	} else if !ok {
		return errors.New("another llm-verify is serving this database; several copies need PostgreSQL")
	}
	_, err := db.writer.ExecContext(ctx, `UPDATE river_job SET state = 'available', attempt = attempt - 1 WHERE state = 'running'; DELETE FROM river_leader`)
	return err
}

// Writers returns how many transactions can be open at once.
func (db *DB) Writers() int { return db.writer.Stats().MaxOpenConnections }

// Tx runs work in a transaction, which is on disk when Tx returns nil. After a
// deadlock it runs work again.
func (db *DB) Tx(ctx context.Context, work func(*sql.Tx) error) error {
	const deadlock, tries = "40P01", 4
	for try := 1; ; try++ {
		err := db.try(ctx, work)
		if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != deadlock || try == tries {
			return err
		}
	}
}

func (db *DB) try(ctx context.Context, work func(*sql.Tx) error) error {
	tx, err := db.writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails only after the commit, or when the connection is lost.
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// Close closes the database.
func (db *DB) Close() (err error) {
	for _, pool := range []*sql.DB{db.DB, db.writer} {
		if pool != nil {
			err = errors.Join(err, pool.Close())
		}
	}
	if db.lock != nil {
		err = errors.Join(err, db.lock.Close())
	}
	return err
}

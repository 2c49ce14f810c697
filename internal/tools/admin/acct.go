package admin

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/ledger"
	"github.com/ebroker-project/ebroker/internal/tools/acct"
)

// standard stands for stdin or stdout in place of a file's name.
const standard = "-"

// Accounting says which records to read, and what to make of them.
type Accounting struct {
	File string
	// Copy, if set, is where an annotated copy goes. No jobs are then listed.
	Copy string
	// StateDir gives the folder of the store, which is read if no daemon runs.
	StateDir func() (string, error)
}

// Acct gives each finished job the instances that ran it.
func (c Console) Acct(ctx context.Context, a Accounting) (err error) {
	file := os.Stdin
	if a.File != standard {
		if file, err = os.Open(a.File); err != nil {
			return err
		}
		defer file.Close()
	}
	records, err := acct.NewReader(file)
	if err != nil {
		return fmt.Errorf("%s: %w", a.File, err)
	}
	join := acct.Join{Damaged: func(d *acct.Damage) { c.remark("%s:%d: damaged record: %v", a.File, d.Line, d.Cause) }}
	if join.HostIndex, err = c.hostIndex(ctx, a); err != nil {
		return err
	}
	if a.Copy == "" {
		err = join.List(ctx, records, c.listing())
	} else {
		err = c.annotate(ctx, join, records, file, a.Copy)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", a.File, err)
	}
	return nil
}

func (c Console) listing() acct.Listing {
	switch {
	case c.JSON:
		return acct.NewJSON(c.Stdout)
	case c.CSV:
		return acct.NewCSV(c.Stdout)
	}
	return acct.NewTable(c.Stdout)
}

// hostIndex reads the ledger from the daemon or, if none runs, from its store. With
// neither, the index is empty.
func (c Console) hostIndex(ctx context.Context, a Accounting) (*acct.HostIndex, error) {
	hostIndex := acct.NewHostIndex()
	add := func(s ledger.Stint) error { hostIndex.Add(s); return ctx.Err() }
	if err := c.Daemon.Ledger(ctx, time.Time{}, add); !errors.Is(err, api.ErrNoDaemon) {
		c.remarkOnDryRun()
		return hostIndex, err
	}
	dir, err := a.StateDir()
	if err == nil {
		err = storedLedger(ctx, dir, add)
	}
	if err != nil {
		c.remark("ebrokerd is not running, and its store cannot be read: %v. Only the IDs in the records themselves are given.", err)
		return acct.NewHostIndex(), ctx.Err()
	}
	c.remark("ebrokerd is not running, so the ledger is read from its store in %s.", dir)
	return hostIndex, nil
}

func (c Console) annotate(ctx context.Context, join acct.Join, records *acct.Reader, original *os.File, path string) (err error) {
	var made acct.Annotated
	write := func(w io.Writer) (err error) {
		made, err = join.Annotate(ctx, records, w)
		return err
	}
	if path == standard {
		err = write(c.Stdout)
	} else {
		err = writeCopy(original, path, write)
	}
	if err != nil {
		return err
	}
	c.remark("Added instance IDs to %d of %s.", made.Added, count(made.Jobs, "record"))
	if made.Unfit > 0 {
		c.remark("No IDs could be added to %s of an LSF too old to write closing pairs.", count(made.Unfit, "record"))
	}
	if c.JSON && path != standard {
		return show(c, made, nil)
	}
	return nil
}

// writeCopy writes a file atomically, with no wider permissions than the original
// has.
func writeCopy(original *os.File, path string, write func(io.Writer) error) error {
	source, err := original.Stat()
	if err != nil {
		return err
	}
	switch old, err := os.Stat(path); {
	case err != nil: // there is no file to overwrite
	case os.SameFile(old, source):
		return errors.New("the copy would replace the file itself, which LSF may be writing; give it another name")
	case !old.Mode().IsRegular():
		return fmt.Errorf("the copy would replace %s, which is not a plain file; give %q for stdout", path, standard)
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(source.Mode().Perm()&0o666))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // at worst a temporary file is left
	if strings.HasSuffix(path, ".gz") {
		zipped := gzip.NewWriter(file)
		err = errors.Join(write(zipped), zipped.Close())
	} else {
		err = write(file)
	}
	if err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

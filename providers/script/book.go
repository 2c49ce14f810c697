package script

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/internal/sys/lockfile"
	"github.com/ebroker-project/ebroker/providers"
)

// The provider's own files, among the scripts'.
const (
	bookFile = "ebroker-book.json"
	lockFile = "ebroker.lock"
	// forgetFile is written by the administrator, with the IDs of machines and requests that are over.
	forgetFile = "ebroker-forget"
)

// book holds the requests made of the scripts, and the machines that they
// have reported. It is kept in a file, because a script reports some things only
// once, to whichever process asks.
type book struct {
	Requests []*request `json:"requests"`
	Machines []*machine `json:"machines"`
	// Inherited are the IDs of the requests that have been taken over from another daemon.
	Inherited []string `json:"inherited,omitempty"`

	byID map[string]*machine
	// stored is the file as it was read, or nil if there is none.
	stored []byte
}

// request is a launch that requestMachines has accepted.
type request struct {
	ID        string              `json:"id"`
	Ownership providers.Ownership `json:"ownership"`
	At        time.Time           `json:"at"`
	Finished  bool                `json:"finished,omitempty"`
	// Failure is why it finished short, in the script's words.
	Failure string `json:"failure,omitempty"`
}

type machine struct {
	providers.Instance
	// Failure is why it never ran, in the script's words.
	Failure string `json:"failure,omitempty"`
	// Reclaimed says that getReturnRequests has reported it with no grace period.
	Reclaimed bool `json:"taken,omitempty"`
	// Return is the request that is ending it, and Returns counts all so far.
	Return  string `json:"return,omitempty"`
	Returns int    `json:"returns,omitempty"`
	// Since is when its return began, or when it was found gone.
	Since time.Time `json:"since,omitzero"`
}

func (m *machine) host() scriptproto.Host {
	return scriptproto.Host{Name: m.Name, ID: scriptproto.Text(m.ID)}
}

func (m *machine) end() {
	m.State, m.Status, m.Return, m.Since = providers.Gone, "deleted", "", time.Now()
}

// findOrAdd finds an instance's machine, and adds one if need be.
func (b *book) findOrAdd(in providers.Instance) *machine {
	m := b.byID[in.ID]
	if m == nil {
		m = &machine{Instance: in}
		if in.State == providers.Ending {
			m.State = providers.Stopped // with no return to follow, it needs another
		}
		b.Machines, b.byID[in.ID] = append(b.Machines, m), m
	}
	return m
}

func (b *book) request(token string) *request {
	if i := slices.IndexFunc(b.Requests, func(r *request) bool { return r.Ownership.Launch == token }); i >= 0 {
		return b.Requests[i]
	}
	return nil
}

// withBook reads the book, calls f, and writes it back, all under a lock
// that keeps any process from running another of the provider's scripts. If the
// lock is not free soon it returns a paced Throttle, so that the caller's deadline
// does not pass while a script runs.
func (p *provider) withBook(ctx context.Context, f func(*book)) *providers.Error {
	lock, err := p.acquireLock(ctx)
	if errors.Is(err, lockfile.ErrHeld) {
		return tryLater("another of the provider's scripts is running")
	} else if err != nil {
		return unusable(err)
	}
	defer lock.Close()
	b, err := p.read()
	if err != nil {
		return unusable(err)
	}
	f(b)
	if err := p.write(b); err != nil {
		p.warn("StateUnwritten", "what the scripts said could not be kept: %v", err)
	}
	return nil
}

func unusable(err error) *providers.Error {
	return &providers.Error{Class: providers.Auth, Code: "StateUnusable", Message: "the scripts' state folder cannot be used: " + err.Error(), Err: err}
}

func tryLater(why string) *providers.Error {
	return &providers.Error{Class: providers.Throttle, Paced: true, RetryAfter: 100 * time.Millisecond, Message: why}
}

// maxWait limits the wait for the lock, and the time for which its holder may
// start more scripts.
const maxWait = 15 * time.Second

func (p *provider) acquireLock(ctx context.Context) (*lockfile.Lock, error) {
	if err := lockfile.MakeFolder(p.DataDir); err != nil {
		return nil, err
	}
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		lock, err := lockfile.Try(filepath.Join(p.DataDir, lockFile))
		if !errors.Is(err, lockfile.ErrHeld) || ctx.Err() != nil || time.Since(began) > maxWait {
			return lock, err
		}
	}
}

// read loads the book. It renames a damaged file and gives an empty book,
// which the broker's queries then fill.
func (p *provider) read() (*book, error) {
	b, path := &book{byID: map[string]*machine{}}, filepath.Join(p.DataDir, bookFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return b, nil
	} else if err != nil {
		return nil, err
	}
	if json.Unmarshal(text, b) != nil || slices.Contains(b.Requests, nil) || slices.Contains(b.Machines, nil) {
		aside := path + ".damaged-" + time.Now().UTC().Format("20060102T150405.000000000Z")
		p.warn("StateDamaged", "%s could not be read; it is kept as %s, and is made anew from the store", path, aside)
		return &book{byID: b.byID}, os.Rename(path, aside)
	}
	for _, m := range b.Machines {
		b.byID[m.ID] = m
	}
	b.stored = text
	return b, nil
}

// write saves the book if it has changed. It writes none that is unknown,
// because a file is taken to list every machine.
func (p *provider) write(b *book) error {
	text, err := json.Marshal(b)
	if err != nil || bytes.Equal(text, b.stored) || b.isUnknown() {
		return err
	}
	path := filepath.Join(p.DataDir, bookFile)
	defer lockfile.Inherit(path, p.DataDir)
	return renameio.WriteFile(path, text, 0o600)
}

// isUnknown reports whether there is no file and nothing has been added. The
// scripts may then have machines that we have not heard of.
func (b *book) isUnknown() bool {
	return b.stored == nil && len(b.Requests)+len(b.Machines) == 0
}

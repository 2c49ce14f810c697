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
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/providers"
)

// The provider's own files, among the scripts'.
const (
	bookFile = "ebroker-book.json"
	lockFile = "ebroker.lock"
)

// book is all that the scripts have been asked for and have told. They tell
// some things only once, and to whichever process asks.
type book struct {
	Requests []*request `json:"requests"`
	Machines []*machine `json:"machines"`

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
	// Taken says that getReturnRequests has given it no time to live.
	Taken bool `json:"taken,omitempty"`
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

// enter finds an instance's machine, and adds one if need be.
func (b *book) enter(in providers.Instance) *machine {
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

// withBook lends the book to f, and keeps what f makes of it. No other script of
// the provider runs meanwhile, in any process. A caller that would wait long
// for its turn is sent away, so that its time does not run out under a script.
func (p *provider) withBook(ctx context.Context, f func(*book)) *providers.Error {
	lock, err := p.takeTurn(ctx)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return notNow("another of the provider's scripts is running")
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

func notNow(why string) *providers.Error {
	return &providers.Error{Class: providers.Throttle, Paced: true, RetryAfter: 100 * time.Millisecond, Message: why}
}

// longestWait is for a turn, and for starting more scripts within one.
const longestWait = 15 * time.Second

func (p *provider) takeTurn(ctx context.Context) (*os.File, error) {
	if err := os.MkdirAll(p.DataDir, 0o755); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(filepath.Join(p.DataDir, lockFile), os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return lock, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) || ctx.Err() != nil || time.Since(began) > longestWait {
			lock.Close()
			return nil, err
		}
	}
}

// read keeps a damaged book aside. The broker's queries then fill a new one.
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

// write makes no empty book: that there is one says that it is complete.
func (p *provider) write(b *book) error {
	text, err := json.Marshal(b)
	if err != nil || bytes.Equal(text, b.stored) || b.blank() {
		return err
	}
	return renameio.WriteFile(filepath.Join(p.DataDir, bookFile), text, 0o600)
}

// blank says that nothing is known of the scripts' machines, not even that there are none.
func (b *book) blank() bool { return b.stored == nil && len(b.Requests)+len(b.Machines) == 0 }

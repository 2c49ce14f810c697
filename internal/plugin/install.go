package plugin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/plugin/status"
	"github.com/ebroker-project/ebroker/internal/plugin/takeover"
	"github.com/ebroker-project/ebroker/internal/store"
	"github.com/ebroker-project/ebroker/internal/store/bolt"
	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
)

const (
	// signature tells our scripts from any other.
	signature = "# Written by `ebrokerd plugin install`; `ebrokerd plugin uninstall` undoes that."
	// keptSuffix names the copy of a script that ours has replaced.
	keptSuffix = ".before-ebroker"
)

// Changes are what was done to a folder of scripts.
type Changes struct {
	Written  []string `json:"written"`
	Kept     []string `json:"kept"`
	Restored []string `json:"restored"`
	Removed  []string `json:"removed"`
}

func noChanges() *Changes { return &Changes{[]string{}, []string{}, []string{}, []string{}} }

// Write prints a line for each.
func (c *Changes) Write(w io.Writer) error {
	var text strings.Builder
	for i, paths := range [][]string{c.Kept, c.Written, c.Restored, c.Removed} {
		for _, path := range paths {
			fmt.Fprintln(&text, []string{"kept", "wrote", "restored", "removed"}[i], path)
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// Install writes the five scripts into dir's scripts folder. They run program.
// It may be repeated, and never loses a script that is not ours.
func Install(dir, program string) (*Changes, error) {
	scripts, err := filepath.Abs(filepath.Join(dir, "scripts"))
	if err == nil {
		err = os.MkdirAll(scripts, 0o755)
	}
	changes := noChanges()
	for _, op := range scriptproto.Operations {
		if err == nil {
			text := fmt.Sprintf("#!/bin/sh\n%s\nexec %s plugin %s --scripts %s \"$@\"\n", signature, quote(program), op, quote(scripts))
			err = changes.replace(filepath.Join(scripts, op.Script()), text)
		}
	}
	return changes, err
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

func (c *Changes) replace(path, text string) error {
	fresh, err := renameio.NewPendingFile(path, renameio.WithStaticPermissions(0o755), renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer fresh.Cleanup() //nolint:errcheck // it fails only for a file that is gone
	if _, err := fresh.WriteString(text); err != nil {
		return err
	}
	if kept := path + keptSuffix; exists(path) && !isOurs(path) {
		// A fix pack has put its script over ours, and is the one to go back to.
		if exists(kept) {
			if err := os.Rename(kept, kept+time.Now().UTC().Format("-20060102T150405.000000000Z")); err != nil {
				return err
			}
		}
		if err := os.Rename(path, kept); err != nil {
			return err
		}
		c.Kept = append(c.Kept, kept)
	}
	if err := fresh.CloseAtomicallyReplace(); err != nil {
		return err
	}
	c.Written = append(c.Written, path)
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func isOurs(path string) bool {
	text, _ := os.ReadFile(path) // one that cannot be read is kept
	return bytes.Contains(text, []byte(signature))
}

// Uninstall puts back the scripts that Install replaced. folders are where the
// plug-in may keep its state. It refuses while a host lives, or may, that the
// earlier plug-in does not know, since nothing would ever end that host.
func Uninstall(ctx context.Context, dir string, folders []string) (*Changes, error) {
	scripts := filepath.Join(dir, "scripts")
	ours := slices.DeleteFunc(slices.Clone(scriptproto.Operations), func(op scriptproto.Operation) bool { return !isOurs(filepath.Join(scripts, op.Script())) })
	if len(ours) == 0 {
		return nil, fmt.Errorf("%s has none of ebroker's scripts", scripts)
	}
	if !slices.ContainsFunc(folders, func(folder string) bool { return exists(filepath.Dir(folder)) }) {
		return nil, errors.New("LSF's work folder was not found, so nothing says whether hosts live; give --conf DIR, or set PRO_DATA_DIR")
	}
	states, err := status.Providers(folders)
	if err != nil {
		return nil, err
	}
	var served []string
	for _, state := range states {
		if !exists(filepath.Join(state, bolt.File)) {
			continue
		}
		s, err := bolt.Open(ctx, state, bolt.Options{Wait: lockWait})
		if err != nil {
			return nil, err
		}
		defer s.Close() // no call may launch meanwhile
		if serves, err := vacated(ctx, s, scripts); err != nil {
			return nil, err
		} else if serves {
			served = append(served, state)
		}
	}

	changes := noChanges()
	for _, op := range ours {
		path := filepath.Join(scripts, op.Script())
		if exists(path + keptSuffix) {
			err, changes.Restored = errors.Join(err, os.Rename(path+keptSuffix, path)), append(changes.Restored, path)
		} else {
			err, changes.Removed = errors.Join(err, os.Remove(path)), append(changes.Removed, path)
		}
	}
	for _, state := range served {
		_ = os.Remove(filepath.Join(state, status.File)) // it would only mislead ebadmin
	}
	return changes, err
}

// vacated reports whether a store is that of some scripts, and fails if they still have hosts.
func vacated(ctx context.Context, s *store.Store, scripts string) (serves bool, err error) {
	var n notes
	records, err := s.Load(ctx)
	if noted, _ := s.Notes(ctx); noted != nil { // what can be loaded can be scanned
		err = errors.Join(err, json.Unmarshal(noted, &n))
	}
	if err != nil {
		return false, err
	}
	theirs, errTheirs := os.Stat(n.Site.ScriptDir)
	here, errHere := os.Stat(scripts)
	// Scripts that have been moved may be these.
	if errTheirs == nil && errHere == nil && !os.SameFile(theirs, here) {
		return false, nil
	}
	return true, stranded(n.Site, records)
}

// stranded tells of the hosts and launches that IBM's plug-in would not know.
func stranded(site scriptproto.Site, records fleet.Records) error {
	legacy, _ := takeover.Read(site) // what we cannot read, it does not know
	known := map[scriptproto.Text]bool{}
	for _, m := range legacy {
		known[takeover.Fold(m.ID)] = true
	}
	var names []string
	for _, h := range records.Hosts {
		if h.State != fleet.Done && !known[takeover.Fold(scriptproto.Text(h.Instance.ID))] && !known[takeover.RefID(h.Instance)] {
			names = append(names, h.Instance.ID)
		}
	}
	for _, l := range records.Launches {
		if l.Phase != fleet.Settled {
			names = append(names, "launch "+l.Token)
		}
	}
	if names == nil {
		return nil
	}
	const shown = 5
	return fmt.Errorf("provider %s has %d hosts or launches that IBM's plug-in would never return, such as %s; "+
		"set its templates' maxNumber to 0, and try again when LSF has returned them", site.Name, len(names), strings.Join(names[:min(len(names), shown)], ", "))
}

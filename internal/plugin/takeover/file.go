// Package takeover finds the hosts that IBM's connector has left running, from
// its files, which it never changes. The plug-in and the daemon both use it.
package takeover

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/internal/sys/bounded"
)

const (
	// fileSuffix follows a provider's name in that of its plug-in's file.
	fileSuffix = "-db.json"
	// sharedFile is the name that IBM's newer AWS plug-in uses, whatever its provider is called.
	sharedFile = "aws" + fileSuffix
	// maxFileSize leaves 2.6 KiB for each of 100,000 machines.
	maxFileSize = 256 * bounded.MiB
)

// file is the state of one of IBM's plug-ins.
type file struct {
	Requests []request `json:"requests"`
	// bypassed is why a copy was read in its place, if one was.
	bypassed error
}

type request struct {
	ID       scriptproto.Text `json:"requestId"`
	Template scriptproto.Text `json:"templateId"`
	Account  string           `json:"rc_account"`
	// Time is in milliseconds since 1970.
	Time     scriptproto.Number `json:"time"`
	Machines []Machine          `json:"machines"`
	// text is the request as it is written.
	text json.RawMessage
}

// UnmarshalJSON implements [json.Unmarshaler].
func (r *request) UnmarshalJSON(text []byte) error {
	type keys request
	r.text = append(json.RawMessage{}, text...)
	return json.Unmarshal(text, (*keys)(r))
}

// Read gives the machines of the plug-in that served a provider before ours.
func Read(site scriptproto.Site) (machines []Machine, err error) {
	names := []string{site.Name + fileSuffix}
	if names[0] != sharedFile {
		names = append(names, sharedFile)
	}
	for i, name := range names {
		f, failure := readFile(filepath.Join(site.DataDir, name))
		err = errors.Join(err, failure)
		for _, r := range f.Requests {
			for _, m := range r.Machines {
				if m.ID != "" {
					m.Shared = i > 0
					machines = append(machines, m)
				}
			}
		}
	}
	return machines, err
}

// readFile falls back on the copy that a plug-in makes before it writes. A file that is absent is empty.
func readFile(path string) (_ file, first error) {
	for _, suffix := range []string{"", ".backup", ".bkp"} {
		f, writtenAt, err := decode[file](path + suffix)
		if err == nil {
			f.bypassed = first
			for i := range f.Requests {
				f.Requests[i].complete(writtenAt)
			}
			return f, nil
		}
		if first == nil && !errors.Is(err, fs.ErrNotExist) {
			first = err
		}
	}
	return file{}, first
}

func decode[File any](path string) (f File, writtenAt time.Time, err error) {
	text, err := bounded.ReadFile(path, maxFileSize)
	if err != nil {
		return f, writtenAt, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return f, writtenAt, err
	}
	if f, err = scriptproto.Decode[File](text); err != nil {
		return f, writtenAt, fmt.Errorf("%s: %w", path, err)
	}
	return f, info.ModTime(), nil
}

// complete gives each machine what the plug-ins write only in its request, or spell in two ways.
func (r *request) complete(writtenAt time.Time) {
	for i := range r.Machines {
		m := &r.Machines[i]
		if strings.Contains(m.Account, "=") {
			m.Account = "" // the Java plug-in puts tags in the account of a fleet's machine
		}
		m.Request, m.Template, m.Account = r.ID, cmp.Or(r.Template, m.Template), cmp.Or(r.Account, m.Account, config.DefaultAccount)
		m.Return, m.LaunchTime = cmp.Or(m.Return, m.JavaReturn), cmp.Or(m.LaunchTime, r.Time/1000)
		m.writtenAt = writtenAt
	}
}

package plugin

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/internal/sys/bounded"
	"github.com/ebroker-project/ebroker/providers"
)

// legacyFile is the state of one of IBM's plug-ins, which we read and never change.
type legacyFile struct {
	Requests []struct {
		ID       scriptproto.Text `json:"requestId"`
		Template scriptproto.Text `json:"templateId"`
		Account  string           `json:"rc_account"`
		Machines []legacyMachine  `json:"machines"`
	} `json:"requests"`
}

type legacyMachine struct {
	scriptproto.Machine
	// JavaReturn is Return, as the Java plug-ins spell it.
	JavaReturn scriptproto.Text `json:"returnId"`
	Zone       string           `json:"zone"`
	// shared says that its file may be another provider's.
	shared bool
}

// sharedFile is the name that IBM's newer AWS plug-in uses, whatever its provider is called.
const sharedFile = "aws-db.json"

// maxLegacySize leaves 2.6 KiB for each of 100,000 machines.
const maxLegacySize = 256 * bounded.MiB

// readLegacy gives the machines of the plug-in that served a provider before us.
func readLegacy(site scriptproto.Site) (machines []legacyMachine, err error) {
	names := []string{site.Name + "-db.json"}
	if names[0] != sharedFile {
		names = append(names, sharedFile)
	}
	for i, name := range names {
		file, failure := readLegacyFile(filepath.Join(site.DataDir, name))
		err = errors.Join(err, failure)
		for _, r := range file.Requests {
			for _, m := range r.Machines {
				// The Java plug-in puts tags in the account of a fleet's machine.
				m.Request, m.Template, m.Account = r.ID, cmp.Or(r.Template, m.Template), cmp.Or(r.Account, config.DefaultAccount)
				m.Return, m.shared = cmp.Or(m.Return, m.JavaReturn), i > 0
				if m.ID != "" {
					machines = append(machines, m)
				}
			}
		}
	}
	return machines, err
}

// readLegacyFile falls back on the copy that a plug-in makes before it writes.
func readLegacyFile(path string) (_ legacyFile, first error) {
	for _, suffix := range []string{"", ".backup", ".bkp"} {
		text, err := bounded.ReadFile(path+suffix, maxLegacySize)
		if err == nil {
			var file legacyFile
			if file, err = scriptproto.Decode[legacyFile](text); err == nil {
				return file, nil
			}
			err = fmt.Errorf("%s: %w", path+suffix, err)
		}
		if first == nil && !errors.Is(err, fs.ErrNotExist) {
			first = err
		}
	}
	return legacyFile{}, first
}

// azureID is a VM's resource ID as IBM's plug-in gives it to LSF, with each "/" made a "_".
var azureID = regexp.MustCompile(`(?i)^[_/]subscriptions[_/](.+?)[_/]resourceGroups[_/](.+)[_/]providers[_/]Microsoft\.Compute[_/]virtualMachines[_/](.+)$`)

// fold is the form in which machine IDs are compared.
func fold(id scriptproto.Text) scriptproto.Text {
	return scriptproto.Text(strings.ToLower(strings.ReplaceAll(string(id), "/", "_")))
}

// legacyID is, folded, the ID under which IBM's Azure plug-in would have given LSF an instance.
func legacyID(in providers.Instance) scriptproto.Text { return fold(scriptproto.Text(in.Ref)) }

// identity is, folded, the machine ID of an instance that may have no ID yet.
func identity(in providers.Instance) string { return cmp.Or(in.ID, string(legacyID(in))) }

// instance is what the file says of where a machine is to be found.
func (m *legacyMachine) instance(owner providers.Ownership) providers.Instance {
	b := sha256.Sum256([]byte(m.Request))
	owner.Template, owner.Account = string(m.Template), m.Account
	owner.Launch = fmt.Sprintf("%x-%x-%x-%x-%x", b[0:4], b[4:6], b[6:8], b[8:10], b[10:16])
	in := providers.Instance{ID: string(m.ID), Name: m.Name, Address: m.Address, Zone: m.Zone[strings.LastIndexByte(m.Zone, '/')+1:], Ownership: owner}
	if parts := azureID.FindStringSubmatch(in.ID); parts != nil {
		in.ID, in.Ref = "", "/subscriptions/"+parts[1]+"/resourceGroups/"+parts[2]+"/providers/Microsoft.Compute/virtualMachines/"+parts[3]
	}
	return in
}

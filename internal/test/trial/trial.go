// Package trial writes the files of a site whose clouds are simulated, for
// tests that meet the daemon as its users do.
package trial

import (
	"cmp"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/templates"
)

// Cluster is the name of a site's cluster, until its settings give another.
const Cluster = "lab"

const loginKeyFile = "login.pub"

// Keys are those of a JSON object, as a user writes them. A nil value takes a key away.
type Keys map[string]any

// Site is a configuration folder. Changes reach its files at [Site.Write].
type Site struct {
	Dir string
	// Settings are the lines of ebrokerd.conf.
	Settings  map[string]string
	Providers []*Provider

	t testing.TB
	// clouds counts those ever made, so that each has addresses of its own.
	clouds byte
}

// Provider is an entry of hostProviders.json, and the cloud behind it.
type Provider struct {
	*sim.Cloud
	Name string
	Kind *Kind
	// Front speaks the cloud's protocol.
	Front http.Handler
	// Entry and Config are further keys of its entry and of its config file.
	Entry, Config Keys
	Templates     []*Template
	// Other is another account in the same cloud. See [Provider.UseOtherAccount].
	Other *sim.Cloud

	site *Site
	// otherCredentials is nil for a kind that has no accounts.
	otherCredentials *strings.Replacer
}

// Template is a kind of host. It has the Boolean attributes ID and its provider's name.
type Template struct {
	ID       string
	Priority int
	// Max is 100 by default, and Slots 4, with 4,000 MB for each or, with HighMem, 8,000.
	Max, Slots    int
	HighMem, Spot bool
	// Keys win over all that follows from the rest.
	Keys Keys
}

// NewSite returns a site with no provider, served by a script scheduler that is still to be named.
func NewSite(t testing.TB) *Site {
	return &Site{t: t, Dir: t.TempDir(), Settings: map[string]string{"EBROKERD_CLUSTER": Cluster, "EBROKERD_SCHEDULER": "script"}}
}

// Add gives the site a provider with a new cloud, which serve puts at some URL.
func (s *Site) Add(name string, kind *Kind, serve func(http.Handler) (url string), list ...*Template) *Provider {
	s.t.Helper()
	p := &Provider{Cloud: sim.NewCloud(sim.Knobs{}), Name: name, Kind: kind, Entry: Keys{}, Config: Keys{}, Templates: list, site: s}
	s.clouds++
	p.SetFirstAddress(netip.AddrFrom4([4]byte{10, s.clouds, 0, 4}))
	p.Front = kind.serve(p.Cloud)
	if front, ok := p.Front.(sim.Accounts); ok {
		p.Other = sim.NewCloud(sim.Knobs{})
		p.Other.SetFirstAddress(netip.AddrFrom4([4]byte{10, s.clouds, 128, 4}))
		p.otherCredentials = front.AddAccount(p.Other)
		s.t.Cleanup(p.Other.Close)
	}
	url := serve(p.Front)
	s.t.Cleanup(p.Close)

	public, _, _ := ed25519.GenerateKey(nil) // the system's randomness never fails
	login, err := ssh.NewPublicKey(public)
	s.check(err)
	s.WriteFile(filepath.Join(name, loginKeyFile), string(ssh.MarshalAuthorizedKey(login)))
	s.WriteFile(filepath.Join(name, "user_data.sh"), "#!/bin/sh\n%EXPORT_USER_DATA%\n")
	keys, err := kind.connect(url, filepath.Join(s.Dir, name))
	s.check(err)
	for key, value := range keys {
		p.Config[key] = value
	}
	s.Providers = append(s.Providers, p)
	return p
}

// Remove takes a provider out of the configuration. Its cloud goes on.
func (s *Site) Remove(p *Provider) {
	s.Providers = slices.DeleteFunc(s.Providers, func(o *Provider) bool { return o == p })
}

// Write brings the files up to date.
func (s *Site) Write() {
	s.t.Helper()
	entries := []Keys{}
	for _, p := range s.Providers {
		entries = append(entries, merge(Keys{"name": p.Name, "type": p.Kind.Name + "Prov"}, p.Entry))
		list := []Keys{}
		for _, t := range p.Templates {
			list = append(list, p.keysOf(t))
		}
		s.writeJSON(filepath.Join(p.Name, p.Kind.confDir, p.Kind.Name+"prov_config.json"), merge(p.Kind.config, p.Config))
		s.writeJSON(filepath.Join(p.Name, p.Kind.confDir, p.Kind.Name+"prov_templates.json"), Keys{"templates": list})
	}
	s.writeJSON("hostProviders.json", Keys{"providers": entries})
	var lines []byte
	for _, key := range slices.Sorted(maps.Keys(s.Settings)) {
		lines = fmt.Appendf(lines, "%s=%s\n", key, s.Settings[key])
	}
	s.WriteFile("ebrokerd.conf", string(lines))
}

// WriteFile writes any other file under the site's folder, and returns its path.
func (s *Site) WriteFile(name, text string) string {
	s.t.Helper()
	path := filepath.Join(s.Dir, name)
	s.check(os.MkdirAll(filepath.Dir(path), 0o755))
	s.check(os.WriteFile(path, []byte(text), 0o644))
	return path
}

// WriteScript is WriteFile for a shell script, whose first line it supplies.
func (s *Site) WriteScript(name, text string) string {
	s.t.Helper()
	path := s.WriteFile(name, "#!/bin/sh\n"+text+"\n")
	s.check(os.Chmod(path, 0o755))
	return path
}

func (s *Site) writeJSON(name string, keys Keys) {
	s.t.Helper()
	text, err := json.MarshalIndent(keys, "", "  ")
	s.check(err)
	s.WriteFile(name, string(text))
}

func (s *Site) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Pool is the scope in which a template's type sells out.
func (p *Provider) Pool(t *Template) templates.Pool {
	return templates.Pool{Type: p.Kind.vmType(t)}
}

// CredentialFile is the path of the file with which the provider signs in.
func (p *Provider) CredentialFile() string {
	path, _ := cmp.Or(p.Config["AWS_CREDENTIAL_FILE"], p.Config["GCLOUD_CREDENTIAL_FILE"], p.Config["AZURE_CREDENTIAL_FILE"]).(string)
	return path
}

// UseOtherAccount makes the credentials file that of [Provider.Other], until
// restore is called. On AWS and Azure the provider then lists that account. On
// Google its config names the project, so its calls are refused.
func (p *Provider) UseOtherAccount() (restore func()) {
	p.site.t.Helper()
	putBack, err := sim.SwapCredentials(p.CredentialFile(), p.otherCredentials)
	p.site.check(err)
	return func() { p.site.check(putBack()) }
}

func (t *Template) slots() int { return cmp.Or(t.Slots, 4) }

func (p *Provider) keysOf(t *Template) Keys {
	memMB := 4000 * t.slots()
	if t.HighMem {
		memMB *= 2
	}
	keys := merge(p.Kind.template, Keys{
		"templateId": t.ID, "priority": t.Priority, "maxNumber": cmp.Or(t.Max, 100), "vmType": p.Pool(t).Type,
		"attributes": map[string][2]string{
			"ncpus": {"Numeric", fmt.Sprint(t.slots())}, "mem": {"Numeric", fmt.Sprint(memMB)},
			t.ID: {"Boolean", "1"}, p.Name: {"Boolean", "1"},
		},
	})
	if t.Spot {
		keys = merge(keys, p.Kind.spot)
	}
	return merge(keys, t.Keys)
}

func merge(base, over Keys) Keys {
	keys := Keys{}
	maps.Copy(keys, base)
	maps.Copy(keys, over)
	maps.DeleteFunc(keys, func(_ string, value any) bool { return value == nil })
	return keys
}

package lab

import (
	"crypto/rand"
	"io"
	"net/http"
	"strings"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/syntax/hostlist"
)

// metadataVariable names an instance's own metadata service to ebnode.
const metadataVariable = "EBNODE_METADATA_URL"

// harmlessShutdown takes the place of poweroff in the sample boot scripts.
const harmlessShutdown = "EBNODE_SHUTDOWN=hostname >>" + ShutDown

// ShutDown lists the hosts that ebnode watch would have shut down.
const ShutDown = Logs + "/shut-down"

// OnBoot has prepare called for each new instance, before its user data runs. It
// stands for the image. It is called on another goroutine than the test's, so it
// may use only [Host.Env], [Host.Try] and [Host.WriteFile].
func (l *Lab) OnBoot(prepare func(*Host, sim.Machine) error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.onBoot = append(l.onBoot, prepare)
}

// Instance returns the host of a running instance, or nil.
func (l *Lab) Instance(id string) *Host {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.instances[id]
}

// Launch starts an instance with no user data, and gives its short name and its address.
func (l *Lab) Launch() (name, address string) {
	l.t.Helper()
	made, _ := l.Cloud.Create(sim.Request{Count: 1}) // this cloud has no limits
	name, _, _ = strings.Cut(made[0].Name, ".")
	l.Wait(name+" runs", func() bool { return l.Instance(made[0].ID) != nil })
	return name, made[0].Address
}

// Named returns the host of the running instance that has a name, with or without its domain.
func (l *Lab) Named(name string) *Host {
	l.t.Helper()
	return l.Instance(l.idOf(name))
}

// Kill terminates the running instance that has a name.
func (l *Lab) Kill(name string) {
	l.t.Helper()
	id := l.idOf(name)
	l.Cloud.Terminate(id)
	l.Wait(name+" has ended", func() bool { return l.Instance(id) == nil })
}

func (l *Lab) idOf(name string) string {
	l.t.Helper()
	for _, m := range l.Cloud.Live() {
		if hostlist.SameHost(m.Name, name) {
			return m.ID
		}
	}
	l.t.Fatalf("no running instance is named %s", name)
	return ""
}

func (l *Lab) boot(m sim.Machine) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	name, _, _ := strings.Cut(m.Name, ".")
	h, err := l.newHost(name)
	if err == nil {
		l.instances[m.ID] = h
		err = l.powerOn(h, m)
	}
	if err != nil {
		l.t.Errorf("booting %s: %v", m.ID, err)
	}
}

func (l *Lab) powerOn(h *Host, m sim.Machine) error {
	if err := h.plugInto(l.Head, m.Address); err != nil {
		return err
	}
	url, err := h.serve(metadata(m))
	if err != nil {
		return err
	}
	h.Env = append(h.Env, metadataVariable+"="+url, harmlessShutdown)
	for _, prepare := range l.onBoot {
		if err := prepare(h, m); err != nil {
			return err
		}
	}
	if m.UserData == "" {
		return nil
	}
	const script = "/run/user_data.sh"
	if err := h.WriteFile(script, m.UserData, 0o700); err != nil {
		return err
	}
	_, err = h.start(script)
	return err
}

func (l *Lab) end(m sim.Machine) {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.instances[m.ID]
	if h == nil || l.closed {
		return
	}
	if err := h.unplugFrom(l.Head); err != nil {
		l.t.Errorf("ending %s: %v", m.ID, err)
	}
	h.kill()
	delete(l.instances, m.ID)
}

// metadata is an instance's metadata service. Like EC2's second version, it
// answers only with a token.
func metadata(m sim.Machine) http.Handler {
	token := rand.Text()
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /latest/api/token", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Aws-Ec2-Metadata-Token-Ttl-Seconds") == "" {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		_, _ = io.WriteString(w, token)
	})
	for path, value := range map[string]string{
		"meta-data/instance-id":                 m.ID,
		"meta-data/instance-type":               m.Pool.Type,
		"meta-data/local-hostname":              m.Name,
		"meta-data/local-ipv4":                  m.Address,
		"meta-data/placement/availability-zone": m.Zone,
		"user-data":                             m.UserData,
	} {
		mux.HandleFunc("GET /latest/"+path, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-Aws-Ec2-Metadata-Token") != token {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			_, _ = io.WriteString(w, value)
		})
	}
	return mux
}

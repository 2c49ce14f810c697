package process_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ebroker-project/ebroker/internal/store"
	"github.com/ebroker-project/ebroker/internal/store/bolt"
	"github.com/ebroker-project/ebroker/internal/test/testenv"
	"github.com/ebroker-project/ebroker/internal/test/trial"
)

func (r *rig) set(key, value string) {
	r.Settings[key] = value
	if value == "" {
		delete(r.Settings, key)
	}
	r.Write()
}

func TestTheClusterIsRenamedOnlyWithoutHosts(t *testing.T) {
	inEtcd := func(r *rig) { r.useEtcd() }
	for name, c := range map[string]struct {
		arrange func(*rig)
		lost    string
		standby bool
	}{
		"etcd":                          {arrange: inEtcd},
		"etcd, on a standby":            {arrange: inEtcd, standby: true},
		"etcd, with an earlier release": {arrange: inEtcd, lost: store.HomeFile},
		"bbolt":                         {},
		"bbolt, with the store lost":    {lost: bolt.File},
	} {
		t.Run(name, func(t *testing.T) {
			r, d := working(t, c.arrange)
			renamed := d
			if c.standby {
				renamed = r.newDaemon().start()
				renamed.end(syscall.SIGTERM)
			}
			d.end(syscall.SIGTERM)
			if c.lost != "" {
				r.must(os.Remove(filepath.Join(d.dir, c.lost)))
			}
			r.set("EBROKERD_CLUSTER", "other")
			renamed.refusesToStart("3 live hosts would never be returned")

			r.set("EBROKERD_CLUSTER", trial.Cluster)
			r.await("its hosts are there", d.start().has(3))
			r.finish()
			r.await("it has seen them go", d.hasOnlyReturnedHosts)
			d.end(syscall.SIGTERM)
			r.set("EBROKERD_CLUSTER", "other")
			r.await("it leads under the new name", renamed.start().leads)
		})
	}
}

func (d *daemon) hasOnlyReturnedHosts() bool {
	all, err := d.Hosts(d.rig.Context())
	for _, h := range all.Borrowed {
		if h.State != "done" {
			return false
		}
	}
	return err == nil
}

func TestTheStoreIsNotLeftBehindWithHosts(t *testing.T) {
	const key = "EBROKERD_ETCD_ENDPOINTS"
	r, d := working(t, nil)
	d.end(syscall.SIGTERM)
	first := r.useEtcd()
	d.refusesToStart("`ebrokerd store copy bbolt etcd`")
	_, err := d.run("store", "copy", "bbolt", "etcd")
	r.must(err)
	r.must(os.Remove(filepath.Join(d.dir, bolt.File)))
	r.await("the hosts are in etcd", d.start().has(3))
	d.end(syscall.SIGTERM)

	r.set(key, "")
	d.refusesToStart("`ebrokerd store copy etcd bbolt`")
	r.set(key, testenv.StartEtcd(t).Addr)
	d.refusesToStart("`ebrokerd store backup FILE`")
	r.set(key, strings.Replace(first.Addr, "127.0.0.1", "localhost", 1))
	r.await("other endpoints serve", d.start().has(3))
	r.finish()
}

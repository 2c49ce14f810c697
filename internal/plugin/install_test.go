package plugin

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/internal/test/trial"
)

func (w *world) files(dir string) map[string]string {
	entries, err := os.ReadDir(dir)
	w.must(err)
	files := map[string]string{}
	for _, e := range entries {
		text, err := os.ReadFile(filepath.Join(dir, e.Name()))
		w.must(err)
		files[e.Name()] = string(text)
	}
	return files
}

func (w *world) uninstall(dir string) error {
	_, err := Uninstall(w.Context(), dir, config.PluginFolders("", func(key string) string { return w.env[key] }))
	return err
}

func TestInstallKeepsWhatItReplacesAndIsUndone(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		dir := filepath.Join(w.site.Dir, "ibm")
		scripts := filepath.Join(dir, "scripts")
		for _, name := range []string{"requestMachines.sh", "getRequestStatus.sh", "user_data.sh"} {
			w.site.WriteFile("ibm/scripts/"+name, "IBM's "+name)
		}
		before := w.files(scripts)
		for _, kept := range []int{2, 0} {
			changes, err := Install(dir, "/opt/ebrokerd")
			w.must(err)
			equal(w, "the scripts written and kept", []int{len(changes.Written), len(changes.Kept)}, []int{5, kept})
		}
		equal(w, "user_data.sh", w.files(scripts)["user_data.sh"], before["user_data.sh"])
		w.must(w.uninstall(dir))
		equal(w, "the folder", w.files(scripts), before)
		w.contains("a second undoing", w.uninstall(dir).Error(), "none of ebroker's scripts")

		for _, text := range []string{"first fix pack", "second fix pack"} {
			w.site.WriteFile("ibm/scripts/requestMachines.sh", text)
			_, err := Install(dir, "/opt/ebrokerd")
			w.must(err)
		}
		w.must(w.uninstall(dir))
		equal(w, "the script that is put back", w.files(scripts)["requestMachines.sh"], "second fix pack")
		equal(w, "the files, with the older copy", len(w.files(scripts)), len(before)+1)
	})
}

func TestUninstallIsRefusedWhileOurHostsLive(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		old := w.launchAsIBM(1)
		old.write("cloud-db.json")
		dir := w.TempDir()
		_, err := Install(dir, "/opt/ebrokerd")
		w.must(err)
		w.scripts = filepath.Join(dir, "scripts")
		ours := w.borrow(1)
		w.contains("the refusal", w.uninstall(dir).Error(), "has 1 hosts or launches that IBM's plug-in would never return, such as "+string(ours[0].ID))
		equal(w, "our script is in place", isOurs(filepath.Join(w.scripts, scriptproto.RequestMachines.Script())), true)

		other := w.TempDir()
		_, err = Install(other, "/opt/ebrokerd")
		w.must(err)
		w.must(w.uninstall(other))

		w.returnHosts(ours...)
		dataDir := w.env["PRO_DATA_DIR"]
		delete(w.env, "PRO_DATA_DIR")
		w.contains("the refusal with no state in sight", w.uninstall(dir).Error(), "work folder was not found")
		w.env["PRO_DATA_DIR"] = dataDir
		w.must(w.uninstall(dir))
		w.wantLive(old.ids...)
	})
}

package config

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/syntax/lsfconf"
)

// folderSetting reads a key of lsf.conf that names one of LSF's folders, perhaps
// by way of another key, as in $LSF_TOP/conf.
func (l *loader) folderSetting(key string) setting {
	s := l.settings.lookup(key)
	for range 4 {
		s.value = os.Expand(s.value, func(name string) string {
			if other, ok := l.settings.lsf.lines.Get(name); ok && name != key && len(s.value)+len(other.Value) < 1024 {
				return other.Value
			}
			return "${" + name + "}"
		})
	}
	return s.filled()
}

// lsfFolder is the path that such a key gives, or "". A configuration folder that
// has an lsbatch of its own stands in for LSF_CONFDIR, so that a copy of a site's
// files is read as a copy.
func (l *loader) lsfFolder(key string) string {
	path, original := l.folderSetting(key).path(), l.folderSetting("LSF_CONFDIR").path()
	if rest, err := filepath.Rel(original, path); err == nil && path != "" && filepath.IsLocal(rest) && l.present(filepath.Join(l.Dir, "lsbatch")) {
		return filepath.Join(l.Dir, rest)
	}
	return path
}

// baseFolders may hold lsf.shared and lsf.cluster.<cluster>.
func (l *loader) baseFolders() []string {
	return slices.Compact([]string{l.Dir, cmp.Or(l.lsfFolder("LSF_CONFDIR"), l.Dir)})
}

// batchRoot is LSB_CONFDIR, which has a folder for each cluster.
func (l *loader) batchRoot() string {
	usual := cmp.Or(l.firstFolder(l.baseFolders(), "lsbatch"), filepath.Join(l.Dir, "lsbatch"))
	named := l.lsfFolder("LSB_CONFDIR")
	if named == "" || named == usual {
		return usual
	}
	if !l.present(named) {
		l.folderSetting("LSB_CONFDIR").warnf("LSB_CONFDIR is %.200q, which does not exist, so the lsb.* files are sought in the configuration folder", named)
		return usual
	}
	return named
}

func (l *loader) firstFolder(dirs []string, name string) string {
	for _, dir := range dirs {
		if path := filepath.Join(dir, name); l.present(path) {
			return path
		}
	}
	return ""
}

// lsfPath is where one of LSF's files lies. Both fields are empty if nowhere.
type lsfPath struct {
	path string
	// home is the folder of the original, where path is a copy that bconf has made.
	home string
}

// locate finds a file in some folders, unless LSF_LIVE_CONFDIR has a copy in livePart.
func (l *loader) locate(name string, dirs []string, livePart string) lsfPath {
	if live := l.lsfFolder("LSF_LIVE_CONFDIR"); live != "" {
		if path := l.find([]string{filepath.Join(live, livePart)}, name); path != "" {
			return lsfPath{path, dirs[0]}
		}
	}
	return lsfPath{path: l.find(dirs, name)}
}

// locateBatchFiles finds the lsb.* files, once for all the times that they are read.
func (l *loader) locateBatchFiles() {
	root, cluster := l.batchRoot(), l.Cluster
	if entries, _ := os.ReadDir(root); cluster == "" && len(entries) == 1 {
		cluster = entries[0].Name()
	}
	part := filepath.Join(cluster, "configdir")
	l.batchFiles = map[string]lsfPath{}
	for _, name := range []string{"lsb.params", "lsb.queues", "lsb.applications", "lsb.hosts", "lsb.users", "lsb.resources"} {
		l.batchFiles[name] = l.locate(name, []string{filepath.Join(root, part), l.Dir}, filepath.Join("lsbatch", part))
	}
}

// demand says how much depends on a file of sections.
type demand int

const (
	// ofBorrowing is a file that may hold our own limits and fences.
	ofBorrowing demand = iota
	// ofCluster is one that only describes the cluster. It may lack an included file.
	ofCluster
	// ofLSF is one whose faults are LSF's business, and only warn.
	ofLSF
)

// readSections reads a file with what it includes, as it stands at the loader's time.
func (l *loader) readSections(file lsfPath, d demand) sectionFile {
	f := sectionFile{place: l.in(file.path), source: file}
	f.isAdvisory = d == ofLSF
	if file.path == "" {
		return f
	}
	data, err := l.text(file.path)
	if err != nil {
		f.errorf("the file cannot be read: %v", err)
	}
	reader := lsfconf.Reader{
		Path: file.path, Folder: file.home, Read: l.text, MayLackIncludes: d != ofBorrowing,
		Now: l.now, Saw: l.noteRule, Matters: aboutBorrowing,
	}
	sections, problems := reader.Sections(data)
	f.sections = sections
	f.relay(problems)
	return f
}

// text reads a file once, however often it is asked for.
func (r *report) text(path string) ([]byte, error) {
	text, known := r.files.texts[path]
	switch {
	case known:
	case r.frozen:
		text.err = fs.ErrNotExist
	default:
		text.data, text.err = r.readNoted(path)
		if r.files.texts == nil {
			r.files.texts = map[string]fileText{}
		}
		r.files.texts[path] = text
	}
	return text.data, text.err
}

var (
	notKey = regexp.MustCompile(`[^A-Z0-9]+`)
	// ourLine matches the start of a line, in upper case and with "_" between its words.
	ourLine = regexp.MustCompile(`^_?((EXPORT|SETENV|SET)_)?(EBROKERD?|MQTT|(ENABLE_|DEFAULT_)?RC|LS[BF]_(RC|RLA|SLURM)|` +
		`QUEUE_NAME|RES_REQ|LSF_TOP|LSB_SHAREDIR|LS[BF]_(LIVE_)?CONFDIR|LSF_STRIP_DOMAIN|LSF_UNIT_FOR_LIMITS|(HTTPS?|NO)_PROXY|CA_FILE)_`)
	hostsLine = regexp.MustCompile(`^(HOSTS\b|(?i:hosts)\s*[=:])`)
)

// aboutBorrowing reports whether a line of LSF's files, however broken, may set one of
// our limits or fences. Any other that cannot be read only warns.
func aboutBorrowing(line string) bool {
	start := line[:min(len(line), 100)]
	return ourLine.MatchString(notKey.ReplaceAllString(strings.ToUpper(start)+" ", "_")) || hostsLine.MatchString(start)
}

package mqtt

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/ebroker-project/ebroker/internal/test/testenv"
)

func startGuarded(t *testing.T) (open *mosquitto, right Options) {
	m := testenv.StartGuardedMosquitto(t)
	return &mosquitto{m.Mosquitto, t}, Options{Brokers: []string{m.GuardedAddr}, Cluster: "lab", Security: Security{
		TLS: true, CAFile: m.Server.CertFile, CertFile: m.Client.CertFile, KeyFile: m.Client.KeyFile, User: m.User, PasswordFile: m.PasswordFile,
	}}
}

func fileOf(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAllThreeClientsSignInToMosquitto(t *testing.T) {
	m, options := startGuarded(t)
	seen, followed := m.subscribe(ErrorFilter("lab", "")), make(chan string, 3)
	ctx, stop := context.WithCancel(t.Context())
	var following sync.WaitGroup
	defer following.Wait()
	defer stop()
	following.Go(func() {
		follow := FollowOptions{Brokers: options.Brokers, Security: options.Security, Cluster: "lab", Subscribed: func() []Error { return []Error{{ID: "ready"}} }}
		if err := Follow(ctx, follow, func(e Error) error { followed <- e.ID; return nil }); err != nil {
			t.Error(err)
		}
	})
	receive(t, followed, 1)

	if err := Send(ctx, options, []Error{{ID: "sent", Provider: "aws"}}); err != nil {
		t.Fatal(err)
	}
	p := NewPublisher(options)
	p.Error(Error{ID: "published", Provider: "aws"})
	run(t, p)
	same(t, "followed", receive(t, followed, 2), "sent", "published")
	receive(t, seen, 2)
}

func TestMosquittoRefusesWhatIsAmiss(t *testing.T) {
	_, right := startGuarded(t)
	stranger := testenv.NewIdentity(t, "client")
	for name, c := range map[string]struct {
		spoil func(*Options)
		want  string
	}{
		"another password":    {func(o *Options) { o.Security.PasswordFile = fileOf(t, "hunter2") }, "check EBROKERD_MQTT_USER"},
		"no user":             {func(o *Options) { o.Security.User = "" }, "check EBROKERD_MQTT_USER"},
		"another authority":   {func(o *Options) { o.Security.CAFile = stranger.CertFile }, "EBROKERD_MQTT_CA_FILE"},
		"the system's trust":  {func(o *Options) { o.Security.CAFile = "" }, "EBROKERD_MQTT_CA_FILE"},
		"another name":        {func(o *Options) { o.Brokers = []string{strings.Replace(o.Brokers[0], "127.0.0.1", "localhost", 1)} }, "localhost"},
		"no certificate":      {func(o *Options) { o.Security.CertFile, o.Security.KeyFile = "", "" }, ""},
		"another certificate": {func(o *Options) { o.Security.CertFile, o.Security.KeyFile = stranger.CertFile, stranger.KeyFile }, ""},
		"no TLS":              {func(o *Options) { o.Security.TLS = false }, "EBROKERD_MQTT_TLS"},
	} {
		options := right
		c.spoil(&options)
		err := Send(t.Context(), options, []Error{{ID: name}})
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

// lines is a log whose records can be waited for.
type lines chan string

func (l lines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func TestAMendedPasswordNeedsNoRestart(t *testing.T) {
	m, options := startGuarded(t)
	seen, logged, right := m.subscribe(ErrorFilter("lab", "")), make(lines, 100), options.Security.PasswordFile
	options.Security.PasswordFile, options.Log = fileOf(t, "stale"), slog.New(slog.NewTextHandler(logged, nil))
	p := NewPublisher(options)
	p.Error(Error{ID: "waiting", Provider: "aws"})
	run(t, p)
	if line := receive(t, logged, 1)[0]; !strings.Contains(line, "refused the sign-in") {
		t.Errorf("the log has %s", line)
	}
	if err := os.Rename(right, options.Security.PasswordFile); err != nil {
		t.Fatal(err)
	}
	receive(t, seen, 1)
}

func TestAPasswordIsItsFilesFirstLine(t *testing.T) {
	for _, text := range []string{" a b ", " a b \n", " a b \r\n\r\n", "\ufeff a b \r", " a b \n# for the daemon\n", "\xff\xfe \x00a\x00 \x00b\x00 \x00"} {
		if got, err := readPassword(fileOf(t, text)); got != " a b " || err != nil {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
}

func TestAPasswordNeedNotBeUTF8(t *testing.T) {
	if got, err := readPassword(fileOf(t, "caf\xe9\n")); got != "caf\xe9" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestUnusableFilesAreNamed(t *testing.T) {
	one, other := testenv.NewIdentity(t, "one"), testenv.NewIdentity(t, "other")
	for s, want := range map[Security]string{
		{PasswordFile: "absent"}:                                    "EBROKERD_MQTT_PASSWORD_FILE",
		{PasswordFile: fileOf(t, "\nsecond")}:                       "EBROKERD_MQTT_PASSWORD_FILE",
		{PasswordFile: fileOf(t, "a\x00b\x00")}:                     "in UTF-8",
		{PasswordFile: fileOf(t, strings.Repeat("x", 1<<16))}:       "under 64 KiB",
		{TLS: true, CAFile: one.KeyFile}:                            "EBROKERD_MQTT_CA_FILE",
		{TLS: true, CertFile: one.CertFile, KeyFile: other.KeyFile}: "EBROKERD_MQTT_KEY_FILE",
	} {
		err := Follow(t.Context(), FollowOptions{Brokers: []string{"127.0.0.1:1"}, Security: s}, nil)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v, want %q", s, err, want)
		}
	}
}

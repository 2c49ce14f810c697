package web

import (
	"context"
	"log/slog"
	"regexp"
	"strings"
)

var quotation = regexp.MustCompile("(?s) `.*?`")

// withoutSecrets drops what the toolkit's parsers quote of the file of passwords.
func withoutSecrets(complaint string) string {
	if strings.Contains(complaint, "crypto/bcrypt") {
		return "a password under basic_auth_users is not a bcrypt hash; make one with `htpasswd -nBC 10 USER`"
	}
	return strings.Join(strings.Fields(quotation.ReplaceAllString(complaint, "")), " ")
}

// discreet is the toolkit's log. It reads the file again at each request, and so may complain at any time.
type discreet struct{ slog.Handler }

func (d discreet) Handle(ctx context.Context, r slog.Record) error {
	clean := slog.NewRecord(r.Time, r.Level, withoutSecrets(r.Message), r.PC)
	r.Attrs(func(a slog.Attr) bool {
		clean.AddAttrs(slog.String(a.Key, withoutSecrets(a.Value.String())))
		return true
	})
	return d.Handler.Handle(ctx, clean)
}

package watch

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebroker-project/ebroker/internal/node/metadata/metadatatest"
)

func TestANoticeIsHeardWithinASecondDespiteOutages(t *testing.T) {
	for _, instance := range metadatatest.Instances() {
		synctest.Test(t, func(t *testing.T) {
			cloud, start := &metadatatest.Service{Instance: instance}, time.Now()
			client := metadatatest.Client(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if minute := int(time.Since(start).Minutes()); minute < 3 || minute == 4 {
					w.WriteHeader(http.StatusServiceUnavailable)
				} else {
					cloud.ServeHTTP(w, r)
				}
			}))
			const given = 6 * time.Minute
			time.AfterFunc(given, func() { cloud.Reclaimed.Store(true) })
			ctx, cancel := context.WithTimeout(t.Context(), 2*given)
			defer cancel()

			var log strings.Builder
			notice := awaitNotice(ctx, client, slog.New(slog.NewTextHandler(&log, nil)))
			if late := time.Since(start) - given; notice == "" || late < 0 || late > time.Second {
				t.Errorf("%s: heard %q after %s", instance.Cloud, notice, late)
			}
			if n := strings.Count(log.String(), "cannot read spot notices"); n != 2 {
				t.Errorf("%s: two outages were logged %d times", instance.Cloud, n)
			}
		})
	}
}

package watch

import (
	"context"
	"log/slog"
	"time"

	"github.com/ebroker-project/ebroker/internal/node/metadata"
)

// noticeInterval is short because Google Cloud and Azure give only 30 s of notice.
const noticeInterval = time.Second

// OnNotice runs a command once, when the cloud gives a spot notice, with that in
// EBNODE_NOTICE. It returns the command's failure, or nil if ctx ends first.
func OnNotice(ctx context.Context, client *metadata.Client, command Shell, log *slog.Logger) error {
	notice := awaitNotice(ctx, client, log)
	if notice == "" {
		return nil
	}
	log.Warn("the cloud is taking this host back", "notice", notice)
	// The shutdown that follows a notice stops us, and must not stop the command.
	err := command.Run(context.WithoutCancel(ctx), "EBNODE_NOTICE="+notice)
	if err != nil {
		log.Error("the command for the notice failed", "cause", err)
	}
	return err
}

// awaitNotice returns the cloud's spot notice, or "" once ctx has ended. It retries
// whenever the metadata service fails, and logs only the first failure of a run.
func awaitNotice(ctx context.Context, client *metadata.Client, log *slog.Logger) string {
	var service metadata.Service
	poll := func() (string, error) {
		if service == nil {
			attempt, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			found, instance, err := client.Detect(attempt)
			if err != nil {
				return "", err
			}
			service = found
			log.Info("listening for a spot notice", "cloud", instance.Cloud, "instance", instance.ID)
		}
		return service.Notice(ctx)
	}
	for ok, failing := true, false; ok; ok = pause(ctx, noticeInterval) {
		notice, err := poll()
		if notice != "" {
			return notice
		}
		if err != nil && !failing && ctx.Err() == nil {
			log.Warn("cannot read spot notices, and will keep trying", "cause", err)
		}
		failing = err != nil
	}
	return ""
}

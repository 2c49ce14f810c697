package sandbox

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/templates"
)

func TestThePanelGivesAHoldsStage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		soon := time.Now().Add(time.Minute)
		holds := []api.HoldStatus{
			{TemplateID: "due", Stage: fleet.Due, Because: "NoSuchImage"},
			{TemplateID: "part", Pool: templates.Pool{Location: "a"}, Stage: fleet.InForce, Because: "SoldOut", Until: &soon},
		}
		for want, template := range map[string]api.Template{
			"":                               {TemplateID: "open"},
			"SoldOut, for 1m0s":              {TemplateID: "held", HeldBecause: "SoldOut", HeldUntil: &soon},
			"due: NoSuchImage":               {TemplateID: "due"},
			"partly held: SoldOut, for 1m0s": {TemplateID: "part"},
		} {
			if got := heldText(template, holds); got != want {
				t.Errorf("%s has %q, want %q", template.TemplateID, got, want)
			}
		}
	})
}

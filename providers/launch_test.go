package providers_test

import (
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

func TestAHostIsToldWhatItsTemplatePromised(t *testing.T) {
	shape := templates.Shape{Slots: 4, MemMB: 15000, GPUs: 1}
	for name, c := range map[string]struct {
		template templates.Template
		want     string
	}{
		"one type": {
			templates.Template{Shape: shape, Pools: []templates.Pool{{Type: "a", Location: "1"}, {Type: "a", Location: "2"}}},
			"ebroker_slots=4;ebroker_mem_mb=15000;ebroker_gpus=1",
		},
		"no memory stated": {templates.Template{Shape: templates.Shape{Slots: 2}}, "ebroker_slots=2;ebroker_gpus=0"},
		"several types":    {templates.Template{Shape: shape, Pools: []templates.Pool{{Type: "a"}, {Type: "b"}}}, "ebroker_slots=4"},
		"weighted": {
			templates.Template{Shape: shape, Weighted: true, Pools: []templates.Pool{{Type: "a", Weight: 2}, {Type: "b", Weight: 8}, {Type: "a", Location: "2", Weight: 2}}},
			"ebroker_weights=a=2 b=8",
		},
		"attributes": {
			templates.Template{Shape: templates.Shape{Slots: 1}, Attributes: []templates.Attribute{
				{Name: "awshost", Kind: templates.Boolean, Number: 1},
				{Name: "gmodel", Kind: templates.String, Text: "T4"},
				{Name: "ncpus", Kind: templates.Numeric, Number: 1},
				{Name: "nvlink", Kind: templates.Boolean},
				{Name: "spot", Kind: templates.Boolean, Number: 1, Exclusive: true},
				{Name: "two words", Kind: templates.Boolean, Number: 1},
			}},
			"ebroker_slots=1;ebroker_gpus=0;ebroker_gpu_model=T4;ebroker_booleans=awshost spot;" +
				"ebroker_attributes=awshost gmodel=T4 ncpus=1 !spot two+words",
		},
	} {
		var told []string
		for _, v := range (providers.Launch{Template: &c.template}).Variables() {
			if v.Value != "" {
				told = append(told, v.Key+"="+v.Value)
			}
		}
		if got := strings.Join(told, ";"); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

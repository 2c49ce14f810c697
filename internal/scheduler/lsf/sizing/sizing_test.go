package sizing

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/config/lsfmodel"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/templates"
)

// site has one template, with 4 GPUs and some scratch space.
func site(r config.Reservations) *config.Config {
	return &config.Config{Reservations: r, Templates: []*templates.Template{{
		Shape:      templates.Shape{Slots: 16, GPUs: 4},
		Attributes: []templates.Attribute{{Name: "scratch", Kind: templates.Numeric, Number: 100}},
	}}}
}

func waysOfSixSlots(t *testing.T, cfg *config.Config, requirement string) []Way {
	t.Helper()
	need, err := Parse(cfg, requirement)
	if err != nil {
		t.Fatal(err)
	}
	return Ways(cfg, need, 6)
}

func TestARequirementBecomesAJob(t *testing.T) {
	perTask, inGB := config.Reservations{PerTask: true}, config.Reservations{Unit: "G"}
	for _, c := range []struct {
		requirement string
		cluster     config.Reservations
		want        scheduler.Job
	}{
		{requirement: "rusage[ngpus_physical=2]", want: scheduler.Job{GPUs: 2}},
		{requirement: "rusage[ngpus_excl_p=2]", want: scheduler.Job{GPUs: 2}},
		{requirement: "rusage[ngpus_physical=1/task]", want: scheduler.Job{SlotsPerHost: 4, GPUs: 4}},
		{requirement: "rusage[ngpus_physical=3/task]", want: scheduler.Job{SlotsPerHost: 1, GPUs: 3}},
		{requirement: "rusage[ngpus_physical=5/task]", want: scheduler.Job{SlotsPerHost: 1, GPUs: 5}},
		{requirement: "rusage[ngpus_physical=1/task] span[ptile=2]", want: scheduler.Job{SlotsPerHost: 2, GPUs: 2}},
		{requirement: "rusage[ngpus_physical=1/task] span[hosts=1]", want: scheduler.Job{SlotsPerHost: 6, GPUs: 6}},

		{requirement: "rusage[mem=100]", want: scheduler.Job{HostMemMB: 100}},
		{requirement: "rusage[mem=100]", cluster: perTask, want: scheduler.Job{MemMB: 100}},
		{requirement: "rusage[mem=100/host]", cluster: perTask, want: scheduler.Job{HostMemMB: 100}},
		{requirement: "rusage[mem=100/job]", want: scheduler.Job{MemMB: 17}},
		{requirement: "rusage[mem=100/job] span[hosts=1]", want: scheduler.Job{SlotsPerHost: 6, HostMemMB: 100}},
		{requirement: "select[2<mem && tmp>3] rusage[mem=1]", cluster: inGB, want: scheduler.Job{Select: "2G<mem && tmp>3", HostMemMB: 1024}},
		{requirement: "tmp>9", cluster: config.Reservations{Unit: "G", TmpUnit: true}, want: scheduler.Job{Select: "tmp>9G"}},

		{requirement: "select[aws] rusage[scratch=10] same[zone]", want: scheduler.Job{Select: "(aws) && (scratch>=10)", Same: "zone"}},
	} {
		c.want.Slots = 6
		if got := Job(waysOfSixSlots(t, site(c.cluster), c.requirement)...); got != c.want {
			t.Errorf("%s, in %+v:\n got %+v\nwant %+v", c.requirement, c.cluster, got, c.want)
		}
	}
}

func TestWhatAJobTakesOfALicence(t *testing.T) {
	cfg := site(config.Reservations{})
	cfg.LSF.Usages = []lsfmodel.Usage{{Resource: "each", Method: lsfmodel.PerTask}}
	for requirement, want := range map[string]float64{
		"rusage[vcs=2]":                         2,
		"rusage[vcs=2/task]":                    12,
		"rusage[vcs=2/host] span[ptile=4]":      4,
		"rusage[each=2]":                        12,
		"rusage[each=2/job]":                    2,
		"rusage[each=1] affinity[core(2)]":      6,
		"2*{rusage[each=1]} + {rusage[each=3]}": 14,
	} {
		w := waysOfSixSlots(t, cfg, requirement)[0]
		if w.Amount("VCS")+w.Amount("each") != want {
			t.Errorf("%s reserves %+v, want %v in all", requirement, w.Reserved, want)
		}
	}
}

func TestWaysAndParts(t *testing.T) {
	cfg := site(config.Reservations{})
	cfg.Templates = append(cfg.Templates, &templates.Template{Shape: templates.Shape{Slots: 4}})
	for requirement, want := range map[string]scheduler.Ways{
		"{a} || {8*{b}}":                         {{{Slots: 6, Select: "a"}}, {{Slots: 8, Select: "b"}}},
		"1*{rusage[mem=9]} + {b}":                {{{Slots: 1, MemMB: 9}, {Slots: 5, Select: "b"}}},
		"2*{a} + 4*{b} + {c}":                    {{{Slots: 2, Select: "a"}, {Slots: 4, Select: "b"}}},
		"span[ptile='!']":                        {{{Slots: 6, SlotsPerHost: 6, Select: "ncpus==16"}}, {{Slots: 6, SlotsPerHost: 4, Select: "ncpus==4"}}},
		"span[ptile=3,HP:2]":                     {{{Slots: 6, SlotsPerHost: 2, Select: `type=="HP" || model=="HP"`}}, {{Slots: 6, SlotsPerHost: 3, Select: `!(type=="HP" || model=="HP")`}}},
		"affinity[core(4)] rusage[mem=100/task]": {{{Slots: 24, SlotsPerHost: 16, MemMB: 25}}, {{Slots: 24, SlotsPerHost: 4, MemMB: 25}}},
	} {
		if diff := cmp.Diff(&want, Job(waysOfSixSlots(t, cfg, requirement)...).Ways); diff != "" {
			t.Errorf("%s:\n%s", requirement, diff)
		}
	}
}

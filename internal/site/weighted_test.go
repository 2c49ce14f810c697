package site_test

import (
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/test/trial"
	"github.com/ebroker-project/ebroker/templates"
)

// These stories are about jobs that need more slots on one host than a weighted fleet can give.

// useWeightedFleet makes small an EC2 fleet with types of weight 4, 2 and 1.
func (w *world) useWeightedFleet() {
	w.small.Keys = trial.Keys{"vmType": nil, "subnetId": nil, "imageId": nil, "ec2FleetConfig": w.WriteFile("fleet.json", `{
		"LaunchTemplateConfigs": [{
			"LaunchTemplateSpecification": {"LaunchTemplateId": "lt-1", "Version": "1"},
			"Overrides": [
				{"InstanceType": "m5.2xlarge", "SubnetId": "subnet-a", "WeightedCapacity": 4, "Priority": 1},
				{"InstanceType": "m5.xlarge",  "SubnetId": "subnet-a", "WeightedCapacity": 2, "Priority": 2},
				{"InstanceType": "m5.large",   "SubnetId": "subnet-a", "WeightedCapacity": 1, "Priority": 3}]}],
		"TargetCapacitySpecification": {"TotalTargetCapacity": 1, "DefaultTargetCapacityType": "on-demand"},
		"OnDemandOptions": {"AllocationStrategy": "prioritized"}}`)}
}

func TestASmallJobRunsWhileAWeightedFleetsLargestTypeIsSoldOut(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		largest := templates.Pool{Type: "m5.2xlarge"}
		w.useWeightedFleet()
		w.cloud.SetCapacity(largest, 0)
		w.start()
		w.submitJob(scheduler.Job{Slots: 1}, time.Hour)
		large := w.submitJob(scheduler.Job{Slots: 3, SlotsPerHost: 3}, time.Minute)
		w.within(3*time.Minute, "the small job runs", w.running(1))
		w.mentions("why the large job pends", w.why(large), "small has no type of 3 slots that is not held")

		w.pass(3 * requestDelay)
		equal(w, "instances made, of 2 slots each", w.cloud.Created(), 2)

		w.cloud.SetCapacity(largest, 1)
		w.windsDown(time.Hour)
		equal(w, "instances made", w.cloud.Created(), 3)
	})
}

func TestASmallJobRunsAheadOfOneLargerThanEveryWeight(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		w.useWeightedFleet()
		w.small.Slots = 8
		w.start()
		w.submitJob(scheduler.Job{Slots: 1}, time.Minute)
		large := w.submitJob(scheduler.Job{Slots: 6, SlotsPerHost: 6}, time.Minute)
		w.within(3*time.Minute, "the small job runs", w.running(1))
		w.mentions("why the large job pends", w.why(large), "small is too small: it has 4 slots", "needs 6 slots on one host")

		w.pass(30 * time.Minute)
		equal(w, "instances made, of 4 slots each", w.cloud.Created(), 2)
		equal(w, "instances left", len(w.cloud.Live()), 0)
	})
}

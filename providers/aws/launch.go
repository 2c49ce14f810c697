package aws

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// Launch implements [providers.Provider].
func (p *provider) Launch(ctx context.Context, l providers.Launch) (providers.Launched, error) {
	s, err := specOf(l.Template)
	if err != nil {
		return providers.Launched{}, err
	}
	ctx, account, err := p.signIn(ctx)
	if err == nil && l.CloudAccount != "" {
		err = p.requireAccount(ctx, account, l.CloudAccount)
	}
	if err != nil {
		return providers.Launched{}, err
	}
	launch := p.run
	if s.Fleet != nil {
		launch = p.runFleet
	}
	launched, err := launch(ctx, l, s)
	if t := l.Template; t.Weighted || slices.ContainsFunc(t.Pools, func(pool templates.Pool) bool { return pool.Type != t.Pools[0].Type }) {
		p.addShapes(ctx, launched.Instances, alive)
	}
	return launched, err
}

// run launches from the best pool with RunInstances.
func (p *provider) run(ctx context.Context, l providers.Launch, s *Spec) (providers.Launched, error) {
	in, err := p.runInput(ctx, l, s)
	if err != nil {
		return providers.Launched{}, err
	}
	out, err := p.ec2.RunInstances(ctx, in)
	if err != nil {
		if failed(err).Code == codeLaunchEnded {
			return p.findLaunched(ctx, l)
		}
		return providers.Launched{}, s.scoped(failed(err), l.Pools[0])
	}
	if len(out.Instances) == 0 {
		return providers.Launched{}, s.scoped(unreadable("RunInstances"), l.Pools[0])
	}
	var launched providers.Launched
	for _, raw := range out.Instances {
		instance := instanceOf(raw)
		instance.Ownership = l.Ownership
		launched.Instances = append(launched.Instances, instance)
	}
	return launched, nil
}

// findLaunched lists a launch's instances by their tag. EC2 refuses to repeat its
// reply to a launch once one of those instances has ended.
func (p *provider) findLaunched(ctx context.Context, l providers.Launch) (providers.Launched, error) {
	made := slices.Clone(l.Made)
	err := p.list(ctx, tagFilter(providers.TagLaunch, l.Ownership.Launch), func(raw types.Instance) {
		instance := instanceOf(raw)
		made = append(slices.DeleteFunc(made, func(i providers.Instance) bool { return i.ID == instance.ID }), instance)
	})
	if err != nil {
		return providers.Launched{Instances: l.Made}, err
	}
	return providers.Launched{Instances: made}, nil
}

func (p *provider) runInput(ctx context.Context, l providers.Launch, s *Spec) (*ec2.RunInstancesInput, error) {
	script, err := userData(l)
	if err != nil {
		return nil, err
	}
	persistent, err := p.persistentVolumes(ctx, s)
	if err != nil {
		return nil, err
	}
	pool := l.Pools[0]
	in := &ec2.RunInstancesInput{
		ClientToken:       &l.Ownership.Launch,
		MinCount:          new(int32(max(l.Min, 1))),
		MaxCount:          new(int32(l.Count)),
		ImageId:           optional(s.ImageID),
		InstanceType:      types.InstanceType(pool.Type),
		KeyName:           optional(s.KeyName),
		EbsOptimized:      s.EBSOptimized,
		Placement:         s.placement(),
		UserData:          script,
		TagSpecifications: s.tagSpecifications(l, runResources),
		// EC2's default is to stop, and go on charging for the volumes.
		InstanceInitiatedShutdownBehavior: types.ShutdownBehaviorTerminate,
	}
	p.setNetwork(in, s, pool.Location)
	if s.LaunchTemplateID != "" {
		in.LaunchTemplate = &types.LaunchTemplateSpecification{LaunchTemplateId: &s.LaunchTemplateID, Version: &s.LaunchTemplateVersion}
		in.DisableApiTermination = new(false)
	}
	if arn, name := s.profile(); s.InstanceProfile != "" {
		in.IamInstanceProfile = &types.IamInstanceProfileSpecification{Arn: arn, Name: name}
	}
	if s.reserved() {
		in.CapacityReservationSpecification = &types.CapacityReservationSpecification{CapacityReservationTarget: s.reservationTarget()}
	}
	if pool.Market == templates.Spot {
		in.InstanceMarketOptions = &types.InstanceMarketOptionsRequest{
			MarketType: types.MarketTypeSpot,
			SpotOptions: &types.SpotMarketOptions{
				MaxPrice:                     optional(s.maxPrice()),
				SpotInstanceType:             types.SpotInstanceTypeOneTime,
				InstanceInterruptionBehavior: types.InstanceInterruptionBehaviorTerminate,
			},
		}
	}
	for _, v := range persistent {
		in.BlockDeviceMappings = append(in.BlockDeviceMappings, types.BlockDeviceMapping{
			DeviceName: &v.device, Ebs: &types.EbsBlockDevice{VolumeSize: v.sizeGB, DeleteOnTermination: new(true)},
		})
	}
	return in, nil
}

// setNetwork sets the network. EC2 takes the subnet and the groups either on the
// instance or on its interfaces, and refuses a request that has both.
func (p *provider) setNetwork(in *ec2.RunInstancesInput, s *Spec, location string) {
	subnet := optional(location)
	if p.isZone(location) {
		if in.Placement == nil {
			in.Placement = &types.Placement{}
		}
		in.Placement.AvailabilityZone, subnet = &location, nil
	}
	if s.EFACount == 0 {
		in.SubnetId, in.SecurityGroupIds = subnet, s.SecurityGroupIDs
	}
	for card := range int32(s.EFACount) {
		in.NetworkInterfaces = append(in.NetworkInterfaces, types.InstanceNetworkInterfaceSpecification{
			InterfaceType: new("efa"), NetworkCardIndex: &card, DeviceIndex: deviceIndex(card),
			SubnetId: subnet, Groups: s.SecurityGroupIDs, DeleteOnTermination: new(true),
		})
	}
}

// deviceIndex is 0 for the primary interface, and 1 on every further card.
func deviceIndex(card int32) *int32 { return new(min(card, 1)) }

// addShapes sets the real memory and GPUs of the wanted instances, whose template
// has several types. One whose type cannot be read in time keeps the template's.
func (p *provider) addShapes(ctx context.Context, instances []providers.Instance, wanted func(providers.Instance) bool) {
	ctx, cancel := context.WithTimeout(ctx, extrasTimeout)
	defer cancel()
	shapes := map[string]templates.Shape{}
	for i := range instances {
		if !wanted(instances[i]) {
			continue
		}
		pool := instances[i].Pool
		shape, asked := shapes[pool.Type]
		if !asked {
			m, _ := p.cached.types.get(ctx, pool.Type)
			shape, shapes[pool.Type] = m.shape, m.shape
		}
		shape.Slots = pool.Weight
		instances[i].Shape = shape
	}
}

package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// trial is the template that is being checked, with the values that its launch
// template adds.
type trial struct {
	spec   *Spec
	image  string
	groups []string
	pools  []templates.Pool
	// volumes are the launch template's own.
	volumes []types.LaunchTemplateBlockDeviceMapping
}

// finding turns the outcome of a check into a verdict. Only an answer about
// the subject itself refutes it; a call that was denied or lost proves nothing.
func finding(subject, detail string, err error) providers.Finding {
	if err == nil {
		return providers.Provedf(subject, "%s", detail)
	}
	e := failed(err)
	if e.Class == providers.BadTemplate || e.Class == providers.Capacity || e.Class == providers.OverQuota {
		return providers.Refutedf(subject, "%v", e)
	}
	return providers.Unprovedf(subject, "%v", e)
}

func badTemplate(format string, args ...any) error {
	return &providers.Error{Class: providers.BadTemplate, Message: fmt.Sprintf(format, args...)}
}

// Prove implements [providers.Prover].
func (p *provider) Prove(ctx context.Context, l providers.Launch) providers.Proof {
	var proof providers.Proof
	check := func(subject string, prove func() (string, error)) {
		detail, err := prove()
		proof.Findings = append(proof.Findings, finding(subject, detail, err))
	}
	s, err := specOf(l.Template)
	if err != nil {
		return providers.Proof{Findings: []providers.Finding{finding("template", "", err)}}
	}

	ours := vcpus{}
	err = p.list(ctx, tagFilter(providers.TagCluster, p.cluster), func(raw types.Instance) {
		if p.inCluster(raw) {
			ours.count(raw)
		}
	})
	signIn := finding("credentials", "they can list instances in "+p.settings.Region, err)
	if err != nil {
		if failed(err).Class == providers.Auth {
			signIn.Verdict = providers.Refuted
		}
		proof.Findings = append(proof.Findings, signIn)
		for _, subject := range []string{"image", "network", "type", "quota", "launch"} {
			proof.Findings = append(proof.Findings, providers.Unprovedf(subject, "not tried, since EC2 could not be asked"))
		}
		return proof
	}
	proof.Findings = append(proof.Findings, signIn)

	t := &trial{spec: s, image: s.ImageID, groups: s.SecurityGroupIDs, pools: slices.Clone(l.Pools)}
	if s.usesSiteTemplate() {
		check("launch template", func() (string, error) { return p.addLaunchTemplate(ctx, t) })
	}
	check("image", func() (string, error) { return p.proveImage(ctx, t) })
	check("network", func() (string, error) { return p.proveNetwork(ctx, t) })
	check("type", func() (string, error) { return p.proveType(ctx, t) })
	check("quota", func() (string, error) { return p.proveQuota(ctx, l.Template, t, ours) })
	proof.Findings = append(proof.Findings, p.dryRun(ctx, l, s))

	// A weighted template's shape is that of one unit, and need not match any type.
	if vmType := t.pools[0].Type; vmType != "" && !l.Template.Weighted {
		m, _ := p.cached.types.get(ctx, vmType)
		proof.Shape = m.shape
	}
	return proof
}

// addLaunchTemplate fills what the trial leaves open from its launch template:
// the first, in a fleet of several.
func (p *provider) addLaunchTemplate(ctx context.Context, t *trial) (string, error) {
	named := t.spec.launchTemplate()
	if f := t.spec.Fleet; f != nil {
		named, t.image = f.Choices[0].Template, f.Choices[0].Image
	}
	name := cmp.Or(named.ID, named.Name)
	out, err := p.ec2.DescribeLaunchTemplateVersions(ctx, &ec2.DescribeLaunchTemplateVersionsInput{
		LaunchTemplateId: optional(named.ID), LaunchTemplateName: optional(named.Name), Versions: []string{named.Version},
	})
	if err != nil {
		return "", err
	}
	if len(out.LaunchTemplateVersions) == 0 || out.LaunchTemplateVersions[0].LaunchTemplateData == nil {
		return "", badTemplate("launch template %s has no version %s", name, named.Version)
	}
	data := out.LaunchTemplateVersions[0].LaunchTemplateData
	t.image, t.volumes = cmp.Or(t.image, sdk.ToString(data.ImageId)), data.BlockDeviceMappings
	var subnet string
	if len(data.NetworkInterfaces) > 0 {
		subnet = sdk.ToString(data.NetworkInterfaces[0].SubnetId)
	}
	market := templates.OnDemand
	if data.InstanceMarketOptions != nil && data.InstanceMarketOptions.MarketType == types.MarketTypeSpot {
		market = templates.Spot
	}
	for n, pool := range t.pools {
		t.pools[n].Type = cmp.Or(pool.Type, string(data.InstanceType))
		t.pools[n].Location = cmp.Or(pool.Location, subnet)
		t.pools[n].Market = cmp.Or(pool.Market, market)
	}
	if t.spec.Fleet != nil && sdk.ToBool(data.DisableApiTermination) {
		return "", badTemplate("launch template %s protects its instances from termination, so they could never be returned", name)
	}
	if o := data.InstanceMarketOptions; o != nil && o.SpotOptions != nil && o.SpotOptions.SpotInstanceType == types.SpotInstanceTypePersistent && t.spec.SpotPrice == 0 {
		return "", badTemplate("launch template %s makes persistent spot requests, which replace every instance that is returned; make them one-time", name)
	}
	return fmt.Sprintf("%s has version %s", name, named.Version), nil
}

func (p *provider) proveImage(ctx context.Context, t *trial) (string, error) {
	if t.image == "" || isParameter(t.image) {
		return "", errors.New("the image is not known before a launch")
	}
	image, err := p.image(ctx, t.image)
	if err != nil {
		return "", err
	}
	if image.State != types.ImageStateAvailable {
		return "", badTemplate("%s is %s", t.image, image.State)
	}
	if kept := t.keptVolumes(image); len(kept) > 0 {
		return "", badTemplate("%s would outlive each instance of %s; set DeleteOnTermination in the launch template", strings.Join(kept, " and "), t.image)
	}
	return t.image + " is available", nil
}

// keptVolumes are the devices that a launch from the site's launch template
// would leave behind.
func (t *trial) keptVolumes(image types.Image) []string {
	if !t.spec.usesSiteTemplate() {
		return nil
	}
	var kept []string
	for _, v := range persistentIn(image) {
		kept = append(kept, v.device)
	}
	for _, m := range t.volumes {
		device := sdk.ToString(m.DeviceName)
		if m.NoDevice == nil && (m.Ebs == nil || m.Ebs.DeleteOnTermination == nil) {
			continue
		}
		kept = slices.DeleteFunc(kept, func(d string) bool { return d == device })
		if m.NoDevice == nil && !*m.Ebs.DeleteOnTermination {
			kept = append(kept, device)
		}
	}
	return kept
}

func (p *provider) proveNetwork(ctx context.Context, t *trial) (string, error) {
	var subnets []string
	for _, pool := range t.pools {
		if pool.Location != "" && !p.isZone(pool.Location) && !slices.Contains(subnets, pool.Location) {
			subnets = append(subnets, pool.Location)
		}
	}
	var groups []types.SecurityGroup
	if len(t.groups) > 0 {
		out, err := p.ec2.DescribeSecurityGroups(ctx, &ec2.DescribeSecurityGroupsInput{GroupIds: t.groups})
		if err != nil {
			return "", err
		}
		groups = out.SecurityGroups
	}
	if len(subnets) == 0 {
		return "", errors.New("no subnet is named, so EC2 will choose one of the default VPC, if there is one")
	}
	var free int32
	for _, id := range subnets {
		subnet, err := p.subnet(ctx, id)
		if err != nil {
			return "", err
		}
		for _, g := range groups {
			if sdk.ToString(g.VpcId) != sdk.ToString(subnet.VpcId) {
				return "", badTemplate("%s and %s are in different VPCs", sdk.ToString(g.GroupId), id)
			}
		}
		free += sdk.ToInt32(subnet.AvailableIpAddressCount)
	}
	if free == 0 {
		return "", badTemplate("no address is free in %s", strings.Join(subnets, ", "))
	}
	return fmt.Sprintf("%d addresses are free in %s", free, strings.Join(subnets, ", ")), nil
}

func (p *provider) proveType(ctx context.Context, t *trial) (string, error) {
	var unsold []string
	for _, pool := range t.pools {
		if pool.Type == "" {
			return "", errors.New("the type is not known before a launch")
		}
		ok, err := p.sells(ctx, pool)
		if err != nil {
			// A subnet that is at fault says nothing against the type.
			return "", fmt.Errorf("%v could not be checked: %s", pool, failed(err).Error())
		}
		if !ok {
			unsold = append(unsold, pool.String())
		}
	}
	switch len(unsold) {
	case 0:
		return "EC2 offers every type in every subnet", nil
	case len(t.pools):
		return "", badTemplate("EC2 does not offer %s", strings.Join(unsold, ", "))
	}
	return "EC2 offers all but " + strings.Join(unsold, ", "), nil
}

// proveQuota looks for one pool with room for one instance.
func (p *provider) proveQuota(ctx context.Context, template *templates.Template, t *trial, ours map[string]int) (string, error) {
	if !t.spec.drawsOnQuota() {
		return "a capacity reservation holds its own quota", nil
	}
	var short error
	for _, pool := range t.pools {
		pool.Weight = 0
		left, err := p.quotaLeft(ctx, template, []templates.Pool{pool}, ours)
		switch {
		case err != nil:
			return "", fmt.Errorf("the quota could not be read: %s", failed(err).Error())
		case left == nil:
			return "", fmt.Errorf("no vCPU quota is known for %v", pool)
		case left.Left >= left.PerHost:
			return fmt.Sprintf("%.0f %s are left", left.Left, left.Name), nil
		}
		short = cmp.Or(short, badTemplate("%.0f %s are left, and one %s takes %g; raise the quota in Service Quotas", left.Left, left.Name, pool.Type, left.PerHost))
	}
	return "", short
}

// dryRun has EC2 check the permissions and parameters of the launch itself.
func (p *provider) dryRun(ctx context.Context, l providers.Launch, s *Spec) providers.Finding {
	calls := []func() error{func() error { return p.tryRun(ctx, l, s) }}
	switch {
	case s.Fleet != nil && s.usesSiteTemplate():
		calls = []func() error{func() error { return p.tryFleet(ctx, l, s) }}
	case s.Fleet != nil:
		// The fleet needs a launch template that a trial must not make.
		calls = append(calls, func() error { return p.tryTemplate(ctx, s) })
	}
	for _, call := range calls {
		err := call()
		if err == nil {
			return providers.Unprovedf("launch", "the endpoint did not treat the call as a dry run")
		}
		if e := failed(err); e.Code != codeDryRunSucceeded {
			f := finding("launch", "", e)
			if e.Class == providers.Auth {
				f.Verdict = providers.Refuted
			}
			return f
		}
	}
	return providers.Provedf("launch", "EC2 accepted a dry run")
}

func (p *provider) tryRun(ctx context.Context, l providers.Launch, s *Spec) error {
	in, err := p.runInput(ctx, l, s)
	if err != nil {
		return err
	}
	in.DryRun, in.ClientToken = new(true), nil
	_, err = p.ec2.RunInstances(ctx, in)
	return err
}

func (p *provider) tryFleet(ctx context.Context, l providers.Launch, s *Spec) error {
	orders, err := p.orders(ctx, l, s.Fleet)
	if err != nil {
		return err
	}
	in, err := fleetInput(l, s, orders[0], "")
	if err != nil {
		return err
	}
	in.DryRun, in.ClientToken = new(true), nil
	_, err = p.ec2.CreateFleet(ctx, in)
	return err
}

func (p *provider) tryTemplate(ctx context.Context, s *Spec) error {
	in, err := p.templateInput(ctx, s)
	if err != nil {
		return err
	}
	in.DryRun = new(true)
	_, err = p.ec2.CreateLaunchTemplate(ctx, in)
	return err
}

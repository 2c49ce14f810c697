package ec2

import (
	"cmp"
)

// AddLaunchTemplate gives every version of a launch template, by ID or name,
// its content. One that was never added has an image and a type.
func (s *Server) AddLaunchTemplate(name string, l Launch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.account.templates[name] = l
	delete(s.account.removed, name)
}

// launchTemplate is the content of the launch template that f names, if it names one.
func (a *account) launchTemplate(f form) (Launch, *apiError) {
	id, name := f.get("LaunchTemplateId"), f.get("LaunchTemplateName")
	if id != "" && name != "" {
		return Launch{}, invalid(codeBadCombination, "Either a launch template ID or a launch template name may be specified, but not both.")
	}
	l, ok := a.templates[id+name]
	if !ok && id+name != "" {
		l = Launch{Image: "ami-simulated", Type: "m5.large"}
	}
	return l, cmp.Or(
		a.require("InvalidLaunchTemplateId.NotFound", id),
		a.require("InvalidLaunchTemplateName.NotFoundException", name))
}

func (s *Server) createLaunchTemplate(r request) (reply, *apiError) {
	name := r.get("LaunchTemplateName")
	l, err := Launch{}.with(r.in("LaunchTemplateData"))
	switch _, exists := s.account.templates[name]; {
	case err != nil:
		return nil, err
	case r.flag("DryRun"):
		return nil, named("DryRunOperation")
	case exists:
		return nil, invalid("InvalidLaunchTemplateName.AlreadyExistsException", "Launch template name already in use.")
	}
	s.account.templates[name] = l
	delete(s.account.removed, name)
	return struct {
		Name    string `xml:"launchTemplate>launchTemplateName"`
		Version int    `xml:"launchTemplate>latestVersionNumber"`
	}{name, 1}, nil
}

func (s *Server) describeLaunchTemplate(r request) (reply, *apiError) {
	type card struct {
		Subnet string `xml:"subnetId"`
	}
	type data struct {
		Image     string        `xml:"imageId,omitempty"`
		Type      string        `xml:"instanceType,omitempty"`
		Market    string        `xml:"instanceMarketOptions>marketType,omitempty"`
		Protected bool          `xml:"disableApiTermination"`
		Devices   []blockDevice `xml:"blockDeviceMappingSet>item"`
		Cards     []card        `xml:"networkInterfaceSet>item"`
	}
	l, err := s.account.launchTemplate(r.form)
	d := data{Image: l.Image, Type: l.Type, Protected: l.Protected, Devices: blockDevices(l.Deleted)}
	if l.Spot {
		d.Market = "spot"
	}
	if l.Subnet != "" {
		d.Cards = []card{{l.Subnet}}
	}
	return struct {
		Data data `xml:"launchTemplateVersionSet>item>launchTemplateData"`
	}{d}, err
}

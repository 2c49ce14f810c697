package azure

import (
	"context"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
)

type addresses struct{ private, public, publicName string }

// listAddresses joins VMs to their interfaces and public addresses, with one
// listing of each per resource group. A new interface may not be listed yet.
func (s *session) listAddresses(ctx context.Context, vms []*armcompute.VirtualMachine) (map[string]addresses, error) {
	groups := map[string]map[string]bool{} // the VMs of each group
	for _, vm := range vms {
		if id, ok := parseID(value(vm.ID), typeVM); ok {
			group := strings.ToLower(id.ResourceGroupName)
			if groups[group] == nil {
				groups[group] = map[string]bool{}
			}
			groups[group][key(vm.ID)] = true
		}
	}
	byVM := map[string]addresses{}
	for group, ours := range groups {
		// A group that has just been deleted has no addresses.
		if err := s.addAddresses(ctx, group, ours, byVM); err != nil && !isNotFound(err) {
			return nil, err
		}
	}
	return byVM, nil
}

func (s *session) addAddresses(ctx context.Context, group string, ours map[string]bool, byVM map[string]addresses) error {
	holders := map[string]string{} // the VM of each public address
	for page, err := range pages(ctx, s.client.listInterfaces(group, nil)) {
		if err != nil {
			return err
		}
		for nic := range nonNil(page.Value) {
			props := value(nic.Properties)
			vm := key(value(props.VirtualMachine).ID)
			if !ours[vm] || isSecondary(props.Primary) {
				continue
			}
			config := primaryConfiguration(props.IPConfigurations)
			byVM[vm] = addresses{private: value(config.PrivateIPAddress)}
			if config.PublicIPAddress != nil {
				holders[key(config.PublicIPAddress.ID)] = vm
			}
		}
	}
	if len(holders) == 0 {
		return nil
	}
	for page, err := range pages(ctx, s.client.listPublicAddresses(group, nil)) {
		if err != nil {
			return err
		}
		for ip := range nonNil(page.Value) {
			if vm, ok := holders[key(ip.ID)]; ok {
				props := value(ip.Properties)
				byVM[vm] = addresses{byVM[vm].private, value(props.IPAddress), value(value(props.DNSSettings).Fqdn)}
			}
		}
	}
	return nil
}

// isSecondary reads a flag that Azure may leave out where there is only one.
func isSecondary(primary *bool) bool { return primary != nil && !*primary }

func primaryConfiguration(configs []*armnetwork.InterfaceIPConfiguration) armnetwork.InterfaceIPConfigurationPropertiesFormat {
	for config := range nonNil(configs) {
		if props := value(config.Properties); !isSecondary(props.Primary) {
			return props
		}
	}
	return armnetwork.InterfaceIPConfigurationPropertiesFormat{}
}

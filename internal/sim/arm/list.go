package arm

import (
	"fmt"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/ebroker-project/ebroker/internal/sim"
)

// PageSize is the most that a page holds. Azure does not document its own.
const PageSize = 500

const skipToken = "$skiptoken"

type list[T any] struct {
	Value    []T    `json:"value"`
	NextLink string `json:"nextLink,omitempty"`
}

// page lists one thing for each VM in the request's scope that has one.
func page[T any](s *Server, r exchange, has func(*record) bool, show func(sim.Machine) T) *reply {
	machines, next, err := s.cloud.Page(func(m *sim.Machine) bool {
		return m.State != sim.Gone && recordOf(m).within(r) && (has == nil || has(recordOf(m)))
	}, r.query(skipToken), PageSize)
	if err != nil {
		return invalid("%v.", err)
	}
	out := list[T]{Value: make([]T, len(machines))}
	for i, m := range machines {
		out.Value[i] = show(m)
	}
	if next != "" {
		query := r.URL.Query()
		query.Set(skipToken, next)
		out.NextLink = origin(r.Request) + r.URL.EscapedPath() + "?" + query.Encode()
	}
	return ok(out)
}

// listVMs gives either models or statuses, and spells each group in capitals, as
// Azure's listing of a subscription does.
func (s *Server) listVMs(r exchange) *reply {
	if r.query("$expand") != "" {
		return invalid("$expand needs a filter that names a scale set.")
	}
	statusOnly, withPower := r.query("statusOnly") == "true", !s.quirk().OmitPowerStates
	return page(s, r, nil, func(m sim.Machine) armcompute.VirtualMachine {
		vm, shouted := model(m), *recordOf(&m)
		shouted.group = strings.ToUpper(shouted.group)
		vm.ID = new(shouted.id(vmType, shouted.name))
		if statusOnly {
			vm.Tags = nil
			vm.Properties = &armcompute.VirtualMachineProperties{InstanceView: instanceView(m, withPower)}
		}
		return vm
	})
}

func (s *Server) listInterfaces(r exchange) *reply {
	return page(s, r, nil, func(m sim.Machine) armnetwork.Interface {
		rec := recordOf(&m)
		config := &armnetwork.InterfaceIPConfigurationPropertiesFormat{Primary: new(true), PrivateIPAddress: &m.Address}
		if hasPublicAddress(rec) {
			config.PublicIPAddress = &armnetwork.PublicIPAddress{ID: publicAddressID(rec)}
		}
		return armnetwork.Interface{
			ID: new(rec.id(interfaceType, *rec.nic().Name)), Name: rec.nic().Name, Location: rec.vm.Location,
			Properties: &armnetwork.InterfacePropertiesFormat{
				VirtualMachine:   &armnetwork.SubResource{ID: new(rec.id(vmType, rec.name))},
				IPConfigurations: []*armnetwork.InterfaceIPConfiguration{{Properties: config}},
			},
		}
	})
}

// listAddresses takes them from a range that is set aside for tests.
func (s *Server) listAddresses(r exchange) *reply {
	return page(s, r, hasPublicAddress, func(m sim.Machine) armnetwork.PublicIPAddress {
		return armnetwork.PublicIPAddress{
			ID:         publicAddressID(recordOf(&m)),
			Properties: &armnetwork.PublicIPAddressPropertiesFormat{IPAddress: new(fmt.Sprintf("198.18.%d.%d", m.Serial/256%256, m.Serial%256))},
		}
	})
}

func hasPublicAddress(rec *record) bool { return rec.ip().PublicIPAddressConfiguration != nil }

func publicAddressID(rec *record) *string {
	return new(rec.id(addressType, value(rec.ip().PublicIPAddressConfiguration.Name)))
}

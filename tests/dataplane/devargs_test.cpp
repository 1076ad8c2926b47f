// What DPDK is told about each port. The syntax is that of its programmer's guide, under "Ethernet Device Standard
// Device Arguments".
#include "dataplane/devargs.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace weft::test {
namespace {

Attachment attached(const std::string& text, const std::string& representor = "") {
  Attachment attachment = Attachment::parse(text, "/lab");
  attachment.representor = representor;
  return attachment;
}

TEST(Devargs, APciDeviceIsProbedOnceWithAllItsRepresentors) {
  const std::vector ports{attached("pci:03:00.0", "vf0"), attached("pci:0000:03:00.0,dv_flow_en=1"),
                          attached("pci:03:00.0", "vf12"), attached("dpdk:5E:00.1"), attached("vhost:vm.sock")};
  EXPECT_THAT(pci_devargs(ports),
              testing::ElementsAre("0000:03:00.0,representor=vf[0,12],dv_flow_en=1", "0000:5e:00.1"));
}

TEST(Devargs, ARepresentorOfAnotherFamilyIsAddedWithItsPort) {
  const std::vector ports{attached("pci:03:00.0", "pf0vf1"), attached("pci:03:00.0", "pf0sf2")};
  EXPECT_THAT(pci_devargs(ports), testing::ElementsAre("0000:03:00.0,representor=pf0vf[1]"));
  EXPECT_EQ(devargs_for(ports[1], 1), "0000:03:00.0,representor=pf0sf2");
}

TEST(Devargs, TheUsersOptionsReplaceTheDefaults) {
  EXPECT_EQ(devargs_for(attached("memif:m.sock,role=client"), 2),
            "net_memif_weft2,socket=/lab/m.sock,socket-abstract=no,role=client");
}

}  // namespace
}  // namespace weft::test

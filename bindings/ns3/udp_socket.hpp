// A UDP socket with a thread between it and the application. It wraps ns-3's own, whose class is in
// no installed header.
#pragma once

#include <ns3/boolean.h>
#include <ns3/integer.h>
#include <ns3/udp-socket.h>
#include <ns3/uinteger.h>

#include <deque>

#include "bridge.hpp"

namespace ns3::nicsim_detail {

class ModelledUdpSocket final : public UdpSocket, SocketEnd {
 public:
  static TypeId GetTypeId() {
    static const TypeId type =
        TypeId("ns3::NicsimUdpSocket").SetParent<UdpSocket>().SetGroupName("Nicsim");
    return type;
  }

  ModelledUdpSocket(Bridge& bridge, const Ptr<UdpSocket>& inner) : bridge_(bridge), inner_(inner) {
    inner_->SetRecvCallback(MakeCallback(&ModelledUdpSocket::on_datagram, this));
  }

  int Bind() override { return bound(inner_->Bind()); }
  int Bind6() override { return bound(inner_->Bind6()); }
  int Bind(const Address& address) override { return bound(inner_->Bind(address)); }
  int Connect(const Address& address) override {
    const int status = noted(inner_->Connect(address));
    status == 0 ? NotifyConnectionSucceeded() : NotifyConnectionFailed();
    return status;
  }
  int Close() override {
    reads_ = false;
    bridge_.bind(*this, false);
    return noted(inner_->Close());
  }
  int ShutdownRecv() override {
    reads_ = false;
    return inner_->ShutdownRecv();
  }

  int Send(Ptr<Packet> data, std::uint32_t flags) override {
    return send([&] { return inner_->Send(data, flags); });
  }
  int SendTo(Ptr<Packet> data, std::uint32_t flags, const Address& to) override {
    return send([&] { return inner_->SendTo(data, flags, to); });
  }
  [[nodiscard]] std::uint32_t GetTxAvailable() const override {
    return full() ? 0 : inner_->GetTxAvailable();
  }

  [[nodiscard]] std::uint32_t GetRxAvailable() const override { return readable_; }
  Ptr<Packet> Recv(std::uint32_t most, std::uint32_t flags) override {
    Address from;
    return RecvFrom(most, flags, from);
  }
  Ptr<Packet> RecvFrom(std::uint32_t most, std::uint32_t /*flags*/, Address& from) override {
    if (datagrams_.empty()) error_ = ERROR_AGAIN;
    if (datagrams_.empty() || datagrams_.front().first->GetSize() > most) return nullptr;
    Ptr<Packet> data;
    std::tie(data, from) = datagrams_.front();
    datagrams_.pop_front();
    readable_ -= data->GetSize();
    return data;
  }

  [[nodiscard]] SocketErrno GetErrno() const override { return error_; }
  [[nodiscard]] SocketType GetSocketType() const override { return NS3_SOCK_DGRAM; }
  [[nodiscard]] Ptr<Node> GetNode() const override { return inner_->GetNode(); }
  int Listen() override { return noted(inner_->Listen()); }
  int ShutdownSend() override { return inner_->ShutdownSend(); }
  int GetSockName(Address& address) const override { return inner_->GetSockName(address); }
  int GetPeerName(Address& address) const override { return inner_->GetPeerName(address); }
  bool SetAllowBroadcast(bool allow) override { return inner_->SetAllowBroadcast(allow); }
  [[nodiscard]] bool GetAllowBroadcast() const override { return inner_->GetAllowBroadcast(); }
  void SetIpTtl(std::uint8_t ttl) override { inner_->SetIpTtl(ttl); }
  [[nodiscard]] std::uint8_t GetIpTtl() const override { return inner_->GetIpTtl(); }
  void SetIpv6HopLimit(std::uint8_t limit) override { inner_->SetIpv6HopLimit(limit); }
  [[nodiscard]] std::uint8_t GetIpv6HopLimit() const override { return inner_->GetIpv6HopLimit(); }
  void BindToNetDevice(Ptr<NetDevice> device) override {
    m_boundnetdevice = device;
    inner_->BindToNetDevice(device);
  }
  int MulticastJoinGroup(std::uint32_t interface, const Address& group) override {
    return inner_->MulticastJoinGroup(interface, group);
  }
  int MulticastLeaveGroup(std::uint32_t interface, const Address& group) override {
    return inner_->MulticastLeaveGroup(interface, group);
  }
  void Ipv6JoinGroup(Ipv6Address group, Ipv6MulticastFilterMode mode,
                     std::vector<Ipv6Address> sources) override {
    m_ipv6MulticastGroupAddress = group;
    inner_->Ipv6JoinGroup(group, mode, sources);
  }

 private:
  Socket& socket() override { return *this; }
  [[nodiscard]] bool full() const { return frames_waiting >= bridge_.max_datagrams(); }

  int noted(int status) {
    if (status < 0) error_ = inner_->GetErrno();
    return status;
  }

  // Later, because a program may bind before the simulation starts, and set options after it binds.
  int bound(int status) {
    if (status == 0) Simulator::ScheduleNow(&ModelledUdpSocket::announce, this);
    return noted(status);
  }

  void announce() {
    announced_ = true;
    copy_receive_options();
    if (reads_) bridge_.bind(*this, true);
  }

  // Socket's setters for the options in these two are not virtual.
  void copy_receive_options() {
    inner_->SetRecvPktInfo(IsRecvPktInfo());
    inner_->SetIpRecvTos(IsIpRecvTos());
    inner_->SetIpRecvTtl(IsIpRecvTtl());
    inner_->SetIpv6RecvTclass(IsIpv6RecvTclass());
    inner_->SetIpv6RecvHopLimit(IsIpv6RecvHopLimit());
  }
  void copy_send_options() {
    if (IsManualIpv6Tclass()) inner_->SetIpv6Tclass(GetIpv6Tclass());
    // An address may have given the inner socket these two, so only a change is passed on.
    if (std::exchange(tos_, GetIpTos()) != GetIpTos()) inner_->SetIpTos(tos_);
    if (std::exchange(priority_, GetPriority()) != GetPriority()) inner_->SetPriority(priority_);
  }

  template <class Call>
  int send(const Call& call) {
    if (full()) {
      error_ = ERROR_AGAIN;
      return -1;
    }
    bridge_.start();
    copy_send_options();
    bridge_.set_sender(this);
    const int bytes = noted(call());
    bridge_.set_sender(nullptr);
    if (bytes < 0) return bytes;
    if (!announced_) announce();  // Sending has bound it.
    NotifyDataSent(bytes);
    NotifySend(GetTxAvailable());
    return bytes;
  }

  void on_sent(const Ptr<Packet>& /*frame*/) override {
    if (frames_waiting + 1 == bridge_.max_datagrams()) NotifySend(GetTxAvailable());
  }

  void on_datagram(Ptr<Socket> /*inner*/) {  // NOLINT(performance-unnecessary-value-param)
    Address from;
    if (const Ptr<Packet> data = inner_->RecvFrom(from)) bridge_.deliver(*this, data, from);
    copy_receive_options();
  }

  void on_read(const Ptr<Packet>& data, const Address& from) override {
    if (!reads_ || readable_ + data->GetSize() > buffer_) return;
    datagrams_.emplace_back(data, from);
    readable_ += data->GetSize();
    NotifyDataRecv();
  }

  template <class Value>
  [[nodiscard]] auto inner_attribute(const std::string& name) const {
    Value value;
    inner_->GetAttribute(name, value);
    return value.Get();
  }

  // This buffer limits only what an application leaves unread. The scenario sizes the kernel's.
  void SetRcvBufSize(std::uint32_t size) override {
    buffer_ = size;
    inner_->SetAttribute("RcvBufSize", UintegerValue(size));
  }
  [[nodiscard]] std::uint32_t GetRcvBufSize() const override { return buffer_; }
  void SetIpMulticastTtl(std::uint8_t ttl) override {
    inner_->SetAttribute("IpMulticastTtl", UintegerValue(ttl));
  }
  [[nodiscard]] std::uint8_t GetIpMulticastTtl() const override {
    return inner_attribute<UintegerValue>("IpMulticastTtl");
  }
  void SetIpMulticastIf(std::int32_t interface) override {
    inner_->SetAttribute("IpMulticastIf", IntegerValue(interface));
  }
  [[nodiscard]] std::int32_t GetIpMulticastIf() const override {
    return inner_attribute<IntegerValue>("IpMulticastIf");
  }
  void SetIpMulticastLoop(bool loop) override {
    inner_->SetAttribute("IpMulticastLoop", BooleanValue(loop));
  }
  [[nodiscard]] bool GetIpMulticastLoop() const override {
    return inner_attribute<BooleanValue>("IpMulticastLoop");
  }
  void SetMtuDiscover(bool discover) override {
    inner_->SetAttribute("MtuDiscover", BooleanValue(discover));
  }
  [[nodiscard]] bool GetMtuDiscover() const override {
    return inner_attribute<BooleanValue>("MtuDiscover");
  }

  Bridge& bridge_;
  Ptr<UdpSocket> inner_;
  std::deque<std::pair<Ptr<Packet>, Address>> datagrams_;
  std::uint32_t readable_ = 0;
  std::uint32_t buffer_ = 0;
  SocketErrno error_ = ERROR_NOTERROR;
  std::uint8_t tos_ = 0;
  std::uint8_t priority_ = 0;
  bool reads_ = true;
  bool announced_ = false;
};

}  // namespace ns3::nicsim_detail

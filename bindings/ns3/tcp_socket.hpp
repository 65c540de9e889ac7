// ns-3's own TCP, with a thread between it and the application. It is a TcpSocketBase, so that all
// of that class's attributes and trace sources go on working.
#pragma once

#include <ns3/tcp-header.h>
#include <ns3/tcp-rx-buffer.h>
#include <ns3/tcp-socket-base.h>
#include <ns3/tcp-tx-buffer.h>

#include <deque>

#include "bridge.hpp"

namespace ns3::nicsim_detail {

class ModelledTcpSocket final : public TcpSocketBase, SocketEnd {
 public:
  static TypeId GetTypeId() {
    static const TypeId type =
        TypeId("ns3::NicsimTcpSocket").SetParent<TcpSocketBase>().SetGroupName("Nicsim");
    return type;
  }

  explicit ModelledTcpSocket(Bridge& bridge) : bridge_(bridge) {}

  int Send(Ptr<Packet> data, std::uint32_t flags) override {
    const bool open = m_state == ESTABLISHED || m_state == SYN_SENT || m_state == CLOSE_WAIT;
    if (!open || m_shutdownSend) return TcpSocketBase::Send(data, flags);  // For its error.
    if (close_wanted_ || shutdown_wanted_ || data->GetSize() > GetTxAvailable()) {
      m_errno = close_wanted_ || shutdown_wanted_ ? ERROR_SHUTDOWN : ERROR_MSGSIZE;
      return -1;
    }
    unwritten_ += data->GetSize();
    bridge_.write(*this, data->Copy());
    return static_cast<int>(data->GetSize());
  }

  [[nodiscard]] std::uint32_t GetTxAvailable() const override {
    return SafeSubtraction(TcpSocketBase::GetTxAvailable(), unwritten_);
  }

  int Close() override {
    drain();  // Data in TCP's own buffer would turn a close into a reset.
    close_wanted_ = unwritten_ > 0;
    return close_wanted_ ? 0 : TcpSocketBase::Close();
  }

  int ShutdownSend() override {
    shutdown_wanted_ = unwritten_ > 0;
    return shutdown_wanted_ ? 0 : TcpSocketBase::ShutdownSend();
  }

  [[nodiscard]] std::uint32_t GetRxAvailable() const override { return readable_; }

  Ptr<Packet> Recv(std::uint32_t most, std::uint32_t flags) override {
    if (chunks_.empty()) return TcpSocketBase::Recv(most, flags);  // For the end of the stream.
    const std::uint32_t bytes = std::min(most, readable_);
    if (bytes == 0) return nullptr;
    const Ptr<Packet> data = take_up_to(bytes);
    while (data->GetSize() < bytes) data->AddAtEnd(take_up_to(bytes - data->GetSize()));
    readable_ -= bytes;
    read_ += bytes;
    open_window(0);
    announce_window();
    return data;
  }

  Ptr<Packet> RecvFrom(std::uint32_t most, std::uint32_t flags, Address& from) override {
    from = peer_;
    return Recv(most, flags);
  }

 private:
  Socket& socket() override { return *this; }
  Ptr<TcpSocketBase> Fork() override { return CopyObject<ModelledTcpSocket>(this); }

  void on_sent(const Ptr<Packet>& data) override {
    unwritten_ -= data->GetSize();
    TcpSocketBase::Send(data, 0);
    if (!m_sendPendingDataEvent.IsExpired()) push();
    if (unwritten_ > 0) return;
    if (shutdown_wanted_) ShutdownSend();
    if (close_wanted_) Close();
  }

  /// Sends inside the thread's call, and not from the event that ns-3 has scheduled. While more
  /// writes are waiting a short segment is held back, as ns-3's event and Linux's autocorking do.
  void push() {
    m_sendPendingDataEvent.Cancel();
    const bool corked = unwritten_ > 0;
    if (corked && m_txBuffer->SizeFromSequence(m_tcb->m_nextTxSequence) < GetSegSize()) return;
    const bool no_delay = std::exchange(m_noDelay, m_noDelay && !corked);
    SendPendingData(m_connected);
    m_noDelay = no_delay;
  }

  // The application must hear of neither data nor a close until the thread has read.
  void ReceivedData(Ptr<Packet> packet, const TcpHeader& header) override {
    if (!std::exchange(m_closeNotified, true)) holds_close_ = true;
    const bool shut = std::exchange(m_shutdownRecv, true);
    // __tcp_ack_snd_check runs once for all that GRO merged.
    const std::uint32_t every = m_delAckMaxCount;
    if (bridge_.more_merged()) m_delAckMaxCount = UINT32_MAX;
    TcpSocketBase::ReceivedData(packet, header);
    m_delAckMaxCount = every;
    m_shutdownRecv = shut;
    drain();
    release_close();
  }

  void SendEmptyPacket(std::uint8_t flags) override {
    drain();  // So that an ACK has the right window.
    TcpSocketBase::SendEmptyPacket(flags);
  }

  /// Moves what is in order from TCP's buffer to the host's socket queue.
  void drain() {
    const std::uint32_t bytes = m_tcb->m_rxBuffer->Available();
    if (bytes == 0) return;
    if (received_ == 0) GetPeerName(peer_);
    chunks_.push_back(m_tcb->m_rxBuffer->Extract(bytes));
    received_ += bytes;
    open_window(bytes);
    bridge_.deliver(*this, chunks_.back(), {});
  }

  void on_read(const Ptr<Packet>& data, const Address& /*from*/) override {
    readable_ += data->GetSize();
    if (!m_shutdownRecv) NotifyDataRecv();
    release_close();
  }

  void release_close() {
    if (!holds_close_ || read_ + readable_ < received_) return;
    holds_close_ = false;
    m_closeNotified =
        m_state == CLOSE_WAIT || m_state == LAST_ACK || m_state == TIME_WAIT || m_state == CLOSED;
    if (m_closeNotified) NotifyNormalClose();
  }

  /// A copy, since the host's trace may still show the chunk.
  Ptr<Packet> take_up_to(std::uint32_t bytes) {
    const Ptr<Packet> chunk = chunks_.front();
    if (chunk->GetSize() <= bytes) {
      chunks_.pop_front();
      return chunk->Copy();
    }
    chunks_.front() = chunk->CreateFragment(bytes, chunk->GetSize() - bytes);
    return chunk->CreateFragment(0, bytes);
  }

  /// Unread data takes up the window. What has `just_come` does not yet, since ns-3's applications
  /// would have read it before its ACK.
  void open_window(std::uint32_t just_come) {
    window_end_ = std::max({window_end_, read_ + buffer_ + just_come, received_});
    m_tcb->m_rxBuffer->SetMaxBufferSize(window_end_ - received_);
  }

  /// ns-3 sends no window updates, so a sender would wait for its persist timer.
  void announce_window() {
    const std::uint64_t known = m_advWnd;
    const std::uint64_t actual = window_end_ - received_;
    const bool listening = m_state == ESTABLISHED || m_state == FIN_WAIT_1 || m_state == FIN_WAIT_2;
    if (listening && 2 * known <= buffer_ && actual >= 2 * known &&
        actual - known >= std::min(GetSegSize(), buffer_ / 2)) {
      SendEmptyPacket(TcpHeader::ACK);
    }
  }

  void SetRcvBufSize(std::uint32_t size) override {
    buffer_ = size;
    window_end_ = std::max(read_ + size, received_);
    TcpSocketBase::SetRcvBufSize(window_end_ - received_);
  }
  [[nodiscard]] std::uint32_t GetRcvBufSize() const override { return buffer_; }

  Bridge& bridge_;

  std::uint32_t unwritten_ = 0;  ///< Taken from the application, and still with the thread.
  bool close_wanted_ = false;
  bool shutdown_wanted_ = false;

  Address peer_;
  std::deque<Ptr<Packet>> chunks_;  ///< That the application has yet to read.
  std::uint32_t readable_ = 0;      ///< Bytes of those that the thread has read.
  std::uint32_t buffer_ = 0;
  // Bytes from the start of the stream.
  std::uint64_t received_ = 0;
  std::uint64_t read_ = 0;
  std::uint64_t window_end_ = 0;
  bool holds_close_ = false;
};

}  // namespace ns3::nicsim_detail

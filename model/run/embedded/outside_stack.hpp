// Stands where IP, UDP and TCP do when those are another simulator's: it charges what they cost,
// and calls that simulator at the moment when each would act. Omits TCP small queues, the socket
// lock, and the single ACK for a merged packet.
#pragma once

#include <deque>
#include <map>

#include "host/world.hpp"
#include "nicsim/embedded_host.hpp"
#include "run/embedded/thread_sockets.hpp"

namespace nicsim {

class OutsideStack final : Protocols {
 public:
  using Frame = EmbeddedHost::Frame;
  using Token = EmbeddedHost::Token;

  /// The two streams that the world must have.
  static constexpr int kRx = 0;
  static constexpr int kTx = 1;
  /// Of a stream, in one call or one packet.
  static constexpr int kMostBytes = 1 << 30;

  /// `rules` has one stream for each app, whose queue, priority and class its sockets take.
  OutsideStack(World& world, std::vector<TrafficConfig> rules, EmbeddedHost::Outside& outside);
  ~OutsideStack();

  // EmbeddedHost's calls, with their arguments checked.
  int open(bool tcp, int app);
  void bind(int socket, std::uint16_t port, bool ipv6);
  void deliver(int socket, int bytes, Token token);
  void arrive(Time at, const Frame& frame);
  void send(Time at, const Frame& frame);
  void send_datagram(Time at, int socket, const Frame& frame);
  void write(Time at, int socket, int bytes, Token token);

  [[nodiscard]] int sockets() const { return static_cast<int>(endpoints_.size()); }
  [[nodiscard]] bool is_tcp(int socket) const { return endpoints_[socket].tcp; }
  [[nodiscard]] bool in_protocol() const { return context_.received != nullptr; }
  [[nodiscard]] bool more_merged() const {
    return in_protocol() && context_.received->messages != nullptr;
  }
  [[nodiscard]] Time next_callback() const;

 private:
  class Calls;
  struct AppThread;

  /// A socket, as one thread has it.
  struct Share {
    explicit Share(AppThread& thread) : thread(thread) {}

    AppThread& thread;
    ThreadSockets::Inbox inbox;
  };

  using Binding = std::pair<std::uint16_t, bool>;  ///< A local port, and whether it is IPv6's.

  struct Endpoint {
    bool tcp = false;
    int app = 0;
    Binding bound;
    std::vector<Share*> shares;  ///< With SO_REUSEPORT, one for each thread.
  };

  /// Both directions of a flow on one port.
  struct Connection final : Deferred {
    struct Entry {
      Connection* connection;
      Entry* next = nullptr;
      bool listed = false;
    };

    explicit Connection(OutsideStack& stack) : stack(stack) {}
    Task<> run_deferred(Cpu& cpu) override { return stack.push(cpu, *this); }

    OutsideStack& stack;
    int port = 0;
    Flow in;
    Flow out;
    const Endpoint* endpoint = nullptr;
    Share* share = nullptr;
    bool transit = false;
    PacketQueue output;
    PacketQueue later;  ///< Each joins `output` at its `time`.
    bool pushing = false;
    std::int16_t tcp_queue = -1;  ///< Kept, so that segments stay in order.
    Entry entry{this};
  };
  using Connections = Fifo<Connection::Entry>;

  /// What is running while the protocol is called.
  struct Context {
    Connections* to_push = nullptr;
    Packet* received = nullptr;
    Message* message = nullptr;  ///< Of the frame in hand, until a socket takes it.
    const Endpoint* writer = nullptr;
  };

  /// A call for a thread or, without one, a timer's work, once the clock has caught up with it.
  struct Input {
    Input* next;
    Time at;
    AppThread* thread;
    Packet* call;
    Connection* connection;
  };

  /// Tokens of one kind.
  struct Held {
    std::int64_t count = 0;
    Time since{};  ///< None of them came before this.
  };

  Task<> receive(Cpu& cpu, Packet* packet) override;
  Duration protocol_time(Cpu& cpu, Packet& packet);
  Duration call_protocol(Cpu& cpu, Packet* packet, Connections& to_push);
  Task<> write_stream(Thread& thread, Packet* call);
  Task<> push_all(Cpu& cpu, Connections& connections);
  Task<> push(Cpu& cpu, Connection& connection);

  Connection& connection_of(const Frame& frame, bool sent);
  void assign(Connection& connection, const Endpoint* endpoint);

  Packet* new_packet(Time at, Flow& flow, const Frame& frame);
  Packet* new_output(Time at, Connection& connection, const Frame& frame, bool forwarded);
  void queue_output(Connection& connection, Time until);
  void submit(Input input);
  void apply(const Input& input);
  void on_timer();
  static void hold(Held& held, Time at);
  Token release(const Message& message);

  World& world_;
  Node& node_;
  Stack& stack_;
  Machine& machine_;
  Ledger& ledger_;
  EmbeddedHost::Outside& outside_;
  std::vector<TrafficConfig> rules_;
  std::uint64_t hash_seed_;

  std::vector<std::vector<std::unique_ptr<AppThread>>> threads_;  ///< By app.
  std::vector<std::size_t> sockets_dealt_;                        ///< By app.
  std::deque<Share> shares_;
  std::deque<Endpoint> endpoints_;
  std::map<Binding, const Endpoint*> bound_;
  std::deque<Connection> connections_;
  std::map<std::pair<int, Tuple>, Connection*> by_tuple_;

  Context context_;
  std::vector<std::pair<Share*, Packet*>> delivered_;  ///< From the packet in hand.
  bool consuming_ = false;
  Pool<Message> writes_;  ///< The ledger counts frames, and these are not.
  Flow no_flow_;          ///< Theirs.
  Pool<Input> input_pool_;
  Fifo<Input> inputs_;
  Timer timer_;
  Held sending_;  ///< Frames on their way out.
  Held others_;
};

}  // namespace nicsim

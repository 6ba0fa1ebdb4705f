#include "runtime/Servers/Grpc.h"

#include "runtime/Support/Stopwatch.h"

#include <absl/synchronization/mutex.h>
#include <grpc/support/log.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <mutex>
#include <thread>

namespace cogway::runtime {
namespace {

using namespace std::chrono_literals;

constexpr const char *kMethod = "/cogway.Server/Train";

/// Left to itself, gRPC widens a stream's window until it holds hundreds of
/// megabytes.
constexpr std::array kWindowArguments{
    std::pair(GRPC_ARG_HTTP2_BDP_PROBE, 0),
    std::pair(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 8 << 20),
    std::pair(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, kMostMessageBytes)};

gpr_timespec getDeadline(double seconds) {
  return gpr_time_add(
      gpr_now(GPR_CLOCK_MONOTONIC),
      gpr_time_from_millis(static_cast<int64_t>(seconds * 1000), GPR_TIMESPAN));
}

/// A queue with at most one operation under way.
class Queue : public grpc::CompletionQueue {
public:
  ~Queue() override {
    Shutdown();
    void *tag = nullptr;
    for (bool isOk = false; Next(&tag, &isOk);)
      continue;
  }

  /// Whether the operation succeeded. If it takes too long, `context`'s call is
  /// cancelled and the result is empty.
  template <typename Context>
  std::optional<bool> await(Context &context, double seconds) {
    void *tag = nullptr;
    bool isOk = false;
    if (AsyncNext(&tag, &isOk, getDeadline(seconds)) == GOT_EVENT)
      return isOk;
    context.TryCancel();
    Next(&tag, &isOk);
    return std::nullopt;
  }
};

/// What the two ends of a stream share. `Call` has a `queue`, a `context` and
/// `getStream`.
template <typename Call>
class Stream final : public Connection {
public:
  void send(Packet packet, bool hasMore, double seconds) override {
    checkIsOpen();
    std::array parts{grpc::Slice(packet.bytes.release(), packet.size,
                                 [](void *bytes) {
                                   delete[] static_cast<std::byte *>(bytes);
                                 }),
                     grpc::Slice(packet.borrowed.data(), packet.borrowed.size(),
                                 grpc::Slice::STATIC_SLICE)};
    grpc::WriteOptions options;
    if (!packet.borrowed.empty())
      options.set_write_through();
    else if (hasMore)
      options.set_buffer_hint();
    call.getStream().Write(
        grpc::ByteBuffer(parts.data(), packet.borrowed.empty() ? 1 : 2),
        options, this);
    await(seconds);
  }

  std::span<const std::span<const std::byte>> receive(double seconds) override {
    checkIsOpen();
    slices.clear();
    pieces.clear();
    grpc::ByteBuffer message;
    call.getStream().Read(&message, this);
    await(seconds);
    if (message.Dump(&slices).ok())
      for (const grpc::Slice &slice : slices)
        pieces.push_back(std::as_bytes(std::span(slice.begin(), slice.size())));
    return pieces;
  }

  Call call;

private:
  void checkIsOpen() const {
    if (!cause.empty())
      throw Broken(cause);
  }

  void await(double seconds) {
    std::optional<bool> isOk = call.queue.await(call.context, seconds);
    if (!isOk)
      cause = fmt::format("it has not answered for {} s", seconds);
    else if (!*isOk)
      cause = "the connection is lost";
    checkIsOpen();
  }

  std::string cause;
  std::vector<grpc::Slice> slices;
  std::vector<std::span<const std::byte>> pieces;
};

struct ClientCall {
  auto &getStream() { return *stream; }

  /// Returns the reason why the call could not start, if it could not.
  std::optional<std::string> start(std::shared_ptr<grpc::Channel> channel,
                                   double seconds) {
    stream = grpc::GenericStub(std::move(channel))
                 .PrepareCall(&context, kMethod, &queue);
    stream->StartCall(this);
    if (queue.await(context, seconds).value_or(false))
      return std::nullopt;
    grpc::Status status;
    stream->Finish(&status, this);
    queue.await(context, 1);
    return status.error_code() == grpc::CANCELLED ? "there is no answer"
                                                  : status.error_message();
  }

  Queue queue;
  grpc::ClientContext context;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream;
};

struct ServerCall {
  ~ServerCall() {
    // Without this, a last refusal might not arrive.
    if (!hasStarted)
      return;
    stream.Finish(grpc::Status::OK, this);
    queue.await(context, 1);
  }

  auto &getStream() { return stream; }

  Queue queue;
  grpc::GenericServerContext context;
  grpc::GenericServerAsyncReaderWriter stream{&context};
  bool hasStarted = false;
};

class GrpcListener final : public Listener {
public:
  GrpcListener(const Address &address, const std::optional<Tls> &tls,
               double seconds) {
    // A trainer that is computing answers a ping only every five seconds.
    constexpr int kPingMilliseconds = 1000, kGraceMilliseconds = 6000;
    grpc::ServerBuilder builder;
    builder.AddListeningPort(address.str(), makeCredentials(tls), &port)
        .RegisterAsyncGenericService(&service)
        .SetMaxReceiveMessageSize(kMostMessageBytes)
        .AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0)
        .AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0)
        .AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kPingMilliseconds)
        .AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS,
                            static_cast<int>(seconds * 1000) +
                                kGraceMilliseconds);
    for (auto [name, value] : kWindowArguments)
      builder.AddChannelArgument(name, value);
    arrivals = builder.AddCompletionQueue();
    server = builder.BuildAndStart();
    if (!server)
      fail("cannot listen on {}: the address is in use or is not this "
           "machine's{}",
           address.str(),
           tls ? ", or the TLS files are not an authority, a certificate and "
                 "its key in PEM"
               : "");
  }

  ~GrpcListener() override {
    stop();
    arrivals->Shutdown();
    void *tag = nullptr;
    for (bool isOk = false; arrivals->Next(&tag, &isOk);)
      continue;
  }

  int getPort() const override { return port; }

  std::unique_ptr<Connection> accept() override {
    auto connection = std::make_unique<Stream<ServerCall>>();
    ServerCall &call = connection->call;
    service.RequestCall(&call.context, &call.stream, &call.queue,
                        arrivals.get(), this);
    void *tag = nullptr;
    arrivals->Next(&tag, &call.hasStarted);
    return call.hasStarted ? std::move(connection) : nullptr;
  }

  void stop() override { server->Shutdown(getDeadline(0.1)); }

private:
  static std::shared_ptr<grpc::ServerCredentials>
  makeCredentials(const std::optional<Tls> &tls) {
    if (!tls)
      return grpc::InsecureServerCredentials();
    grpc::SslServerCredentialsOptions options(
        GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
    options.pem_root_certs = tls->authority;
    options.pem_key_cert_pairs.push_back({tls->key, tls->certificate});
    return grpc::SslServerCredentials(options);
  }

  int port = 0;
  grpc::AsyncGenericService service;
  std::unique_ptr<grpc::ServerCompletionQueue> arrivals;
  std::unique_ptr<grpc::Server> server;
};

class Grpc final : public Transport {
public:
  Grpc() {
    // Each failure reaches the user as an error of the runtime's own.
    gpr_set_log_function([](gpr_log_func_args *) {});
    // Debian's Abseil would keep a graph of the order of all locks.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  }

  std::unique_ptr<Connection> connect(const Address &address,
                                      const std::optional<Tls> &tls,
                                      double seconds) override {
    keepRunning();
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetMaxReceiveMessageSize(kMostMessageBytes);
    for (auto [name, value] : kWindowArguments)
      arguments.SetInt(name, value);
    auto credentials =
        tls ? grpc::SslCredentials({tls->authority, tls->key, tls->certificate})
            : grpc::InsecureChannelCredentials();
    for (Stopwatch stopwatch;; std::this_thread::sleep_for(200ms)) {
      auto connection = std::make_unique<Stream<ClientCall>>();
      std::optional<std::string> reason = connection->call.start(
          grpc::CreateCustomChannel("dns:///" + address.str(), credentials,
                                    arguments),
          std::max(seconds - stopwatch.getSeconds(), 0.1));
      if (!reason)
        return connection;
      // gRPC has no code that tells an absent server from one that says no.
      bool isAbsent =
          reason->find("connect to remote host") != std::string::npos;
      if (!isAbsent || stopwatch.getSeconds() >= seconds)
        throw Broken(*reason);
    }
  }

  std::unique_ptr<Listener> listen(const Address &address,
                                   const std::optional<Tls> &tls,
                                   double seconds) override {
    keepRunning();
    return std::make_unique<GrpcListener>(address, tls, seconds);
  }

private:
  /// Otherwise gRPC would shut down, slowly, with each last channel.
  void keepRunning() { std::call_once(hasStarted, grpc_init); }

  std::once_flag hasStarted;
};

} // namespace

Transport &getGrpc() {
  static Grpc transport;
  return transport;
}

} // namespace cogway::runtime

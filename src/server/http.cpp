// The only file that uses cpp-httplib, which parses requests and frames replies. It limits neither lines,
// headers nor chunked bodies, and shows a handler no socket, so it gets a stream of ours in place of one.
#include "server/http.h"

#include <httplib.h>

#include <charconv>
#include <utility>

#include "base/text.h"
#include "server/bounds.h"

namespace headrace {
namespace {

Refusal body_too_large() { return {413, cat("the body is over the limit of ", kMaxBodyBytes, " bytes")}; }

// Why the library could not read a request to its end.
Refusal unreadable(const Connection& connection) {
  using enum Connection::ReadFault;
  const std::optional<Connection::ReadFault> fault = connection.read_fault();
  if (fault == stopping) return shutting_down();
  if (fault == too_long) return body_too_large();
  if (fault == too_slow)
    return {408, cat("the request did not arrive within ", kTransferTime.count(), " seconds")};
  return {400, fault == closed ? "the request is cut short" : "the request is not valid HTTP/1.1"};
}

// With its ending. Throws Refusal, with the given status if the line is too long.
std::string read_line(Connection& connection, int status) {
  std::string line;
  while (!line.ends_with('\n')) {
    if (line.size() == kMaxHeaderLineBytes)
      throw Refusal(status,
                    cat("a line of the request is over the limit of ", kMaxHeaderLineBytes, " bytes"));
    char byte = 0;
    if (connection.read({&byte, 1}) == 0) throw unreadable(connection);
    line += byte;
  }
  if (!line.ends_with("\r\n")) throw Refusal(400, "the lines of an HTTP request must end with CR LF");
  return line;
}

// The library would act on these: cut replies up, compress streams, and take JSON from `curl -d` for a form.
bool is_withheld(const std::string& line) {
  const std::string name = lower_case(line.substr(0, line.find(':')));
  return name == "range" || name == "accept-encoding" || name == "content-type";
}

// A request's line and headers, within their limits. If they are refused, as much as names the API.
struct Head {
  explicit Head(Connection& connection) {
    try {
      text = read_line(connection, 414);
      size_t bytes = text.size();
      size_t count = 0;
      for (std::string line; (line = read_line(connection, 431)) != "\r\n";) {
        bytes += line.size();
        if (++count > kMaxHeaderLines || bytes > kMaxHeadBytes) {
          throw Refusal(431, cat("the headers are over the limit of ", kMaxHeaderLines, " lines or ",
                                 kMaxHeadBytes, " bytes"));
        }
        if (!is_withheld(line)) text += line;
      }
    } catch (const Refusal& caught) {
      refusal = caught;
    }
    text += "\r\n";
  }

  std::string text;
  std::optional<Refusal> refusal;
};

// The head, and then the rest of the connection.
class RequestStream final : public httplib::Stream {
 public:
  RequestStream(Connection& connection, std::string_view head) : connection_(connection), head_(head) {}

  ssize_t read(char* bytes, size_t size) override {
    const bool is_in_head = !head_.empty();
    const size_t count = is_in_head ? head_.copy(bytes, size) : connection_.read({bytes, size});
    if (is_in_head) head_.remove_prefix(count);
    return count == 0 ? -1 : static_cast<ssize_t>(count);
  }
  ssize_t write(const char* bytes, size_t size) override {
    return connection_.write({bytes, size}) ? static_cast<ssize_t>(size) : -1;
  }
  socket_t socket() const override { return connection_.socket(); }
  bool is_readable() const override { return true; }
  void get_remote_ip_and_port(std::string& /*address*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*address*/, int& /*port*/) const override {}

  // Each of these is pure in some versions of the library, and absent from others.
  // NOLINTBEGIN
  bool is_writable() const { return true; }
  bool wait_readable() const { return true; }
  bool wait_writable() const { return true; }
  time_t duration() const { return 0; }
  // NOLINTEND

 private:
  Connection& connection_;
  std::string_view head_;
};

std::string read_body(const HttpRequest& request, const httplib::ContentReader& reader) {
  if (lower_case(request.header("content-encoding").value_or("identity")) != "identity")
    throw Refusal(415, "the body may not be compressed");
  const std::optional<std::string> coding = request.header("transfer-encoding");
  const std::optional<std::string> length = request.header("content-length");
  if (coding && (length || lower_case(*coding) != "chunked"))
    throw Refusal(400, "the only Transfer-Encoding is `chunked`, with no Content-Length");
  if (!coding) {
    if (!length) return {};  // the library would read until the client hangs up
    size_t size = 0;
    const char* end = length->data() + length->size();
    const auto [stop, fault] = std::from_chars(length->data(), end, size);
    if (stop != end) throw Refusal(400, cat("the Content-Length ", excerpt(*length), " is not a number"));
    if (fault == std::errc::result_out_of_range || size > kMaxBodyBytes) throw body_too_large();
  }
  std::string body;
  const bool is_whole = reader([&](const char* bytes, size_t size) {
    body.append(bytes, size);
    return body.size() <= kMaxBodyBytes;
  });
  if (!is_whole) throw body.size() > kMaxBodyBytes ? body_too_large() : unreadable(request.connection);
  return body;
}

void fill(httplib::Response& wire, const HttpResponse& response, bool takes_chunks) {
  wire.status = response.status;
  for (const auto& [name, value] : response.headers) wire.set_header(name, value);
  if (!response.stream) {
    if (!response.body.empty()) wire.set_content(response.body, response.content_type);
    return;
  }
  const auto provider = [stream = response.stream](size_t /*offset*/, httplib::DataSink& sink) {
    stream([&](std::string_view text) {
      // An empty chunk would end the reply.
      if (!text.empty()) sink.write(text.data(), text.size());
    });
    sink.done();
    return true;
  };
  if (takes_chunks) return wire.set_chunked_content_provider(response.content_type, provider);
  wire.set_content_provider(response.content_type, provider);
}

// A server of the library's that never listens, and answers one request.
class Exchange final : public httplib::Server {
 public:
  Exchange(Connection& connection, HttpHandler& handler)
      : connection_(connection), handler_(handler), head_(connection), request_{.connection = connection} {
    // Without a socket it takes itself to be stopping, and streams nothing.
    svr_sock_ = connection.socket();
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      if (request.method == "POST" && !head_.refusal) return HandlerResponse::Unhandled;
      request_.read_body = [] { return std::string(); };
      answer(request, response);
      return HandlerResponse::Handled;
    });
    Post("/", [this](const httplib::Request& request, httplib::Response& response,
                     const httplib::ContentReader& reader) {
      request_.read_body = [&] { return read_body(request_, reader); };
      answer(request, response);
    });
    set_error_handler(HandlerWithResponse([this](const httplib::Request&, httplib::Response& response) {
      if (is_answered_) return HandlerResponse::Unhandled;
      fill(response, handler_.refuse(request_, head_.refusal.value_or(unreadable(connection_))), false);
      return HandlerResponse::Handled;
    }));
  }
  ~Exchange() override { svr_sock_ = INVALID_SOCKET; }

  void run() {
    RequestStream stream(connection_, head_.text);
    process(*this, stream, [this](httplib::Request& request) {
      request_.method = request.method;
      // The library's routes are regular expressions, which recurse once for each character of a path.
      request_.path = std::exchange(request.path, "/");
      for (const auto& [name, value] : request.headers) {
        const auto [entry, is_new] = request_.headers.emplace(lower_case(name), value);
        if (!is_new) entry->second += ", " + value;
      }
    });
  }

 private:
  // The call gained the two ends' addresses in version 0.18.
  template <class Self>
  static void process(Self& self, RequestStream& stream, const std::function<void(httplib::Request&)>& take) {
    bool is_closed = false;
    if constexpr (requires { self.process_request(stream, true, is_closed, take); }) {
      self.process_request(stream, true, is_closed, take);
    } else {
      self.process_request(stream, "", 0, "", 0, true, is_closed, take);
    }
  }

  void answer(const httplib::Request& request, httplib::Response& response) {
    fill(response, head_.refusal ? handler_.refuse(request_, *head_.refusal) : handler_.respond(request_),
         request.version != "HTTP/1.0");
    is_answered_ = true;
  }

  Connection& connection_;
  HttpHandler& handler_;
  Head head_;
  HttpRequest request_;
  bool is_answered_ = false;
};

}  // namespace

std::string excerpt(std::string_view text) {
  constexpr size_t kLongest = 100;
  return cat(ticked(text.substr(0, kLongest)), text.size() > kLongest ? "..." : "");
}

std::optional<std::string> HttpRequest::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::nullopt : std::optional(found->second);
}

void exchange_http(Connection& connection, HttpHandler& handler) { Exchange(connection, handler).run(); }

}  // namespace headrace

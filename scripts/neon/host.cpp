// Stands in for the kernels' library on x86-64, and has guest.cpp carry out each call under qemu.
//
// check_kernels.py writes exports.h, from the NEON library's symbols, and defines the paths.
#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "../../csrc/problem.h"
#include "messages.h"

namespace {

[[noreturn]] void fail(const char* cause) {
  fprintf(stderr, "%s\n", cause);
  abort();
}

// The socket to this process's guest. A forked process starts its own.
int guest() {
  static int ends[2];
  static pid_t owner;
  if (owner == getpid()) return ends[0];
  owner = getpid();
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) fail("No socket for qemu.");
  if (vfork() == 0) {
    // With no limit on the stack, Linux maps qemu's own memory far from the addresses we lend it.
    const rlimit unlimited = {RLIM_INFINITY, RLIM_INFINITY};
    setrlimit(RLIMIT_STACK, &unlimited);
    dup2(ends[1], STDIN_FILENO);
    execlp("qemu-aarch64", "qemu-aarch64", GUEST, LIBRARY, nullptr);
    _exit(1);
  }
  close(ends[1]);
  return ends[0];
}

Reply ask(Request request) {
  static std::mutex turn;
  const std::lock_guard lock(turn);
  const auto pass = [socket = guest()](auto move, auto& x) {
    if (!transfer(move, socket, x)) fail("The NEON kernels' process has died.");
  };
  std::map<Word, Page> lent;
  pass(write, request);
  for (Reply reply;;) {
    pass(read, reply);
    Page* ours = reinterpret_cast<Page*>(reply.value);
    if (reply.kind == Reply::kBorrow) {
      pass(write, lent[reply.value] = *ours);
    } else if (reply.kind == Reply::kGiveBack) {
      Page theirs;
      pass(read, theirs);
      const Page& before = lent.at(reply.value);
      if (!memcmp(&theirs, &before, kPage)) continue;
      // Only what the kernel changed: the page also holds other things, which may have moved on.
      for (Word n = 0; n < kPage; ++n) {
        if (theirs.bytes[n] != before.bytes[n]) ours->bytes[n] = theirs.bytes[n];
      }
    } else {
      return reply;
    }
  }
}

Word torchs_parallel_for() {
  static void* torch = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  return reinterpret_cast<Word>(dlsym(torch, "torch_parallel_for"));
}

// A function of the library. The log lets check_kernels.py name those that no test called.
class Entry {
 public:
  Entry(std::string name, Word offset) : name_(std::move(name)), offset_(offset) { log("found"); }

  Reply operator()(PARAMETERS) {
    if (!std::exchange(called_, true)) log("called");
    static const Word loop = torchs_parallel_for();
    return ask({Request::kCall, offset_, loop, {a, b, c, d, e, f, g, h, i, j, k, l}, {w, x, y, z}});
  }

 private:
  void log(const char* event) { std::ofstream(LOG, std::ios::app) << event + (" " + name_) + "\n"; }

  std::string name_;
  Word offset_;
  bool called_ = false;
};

std::vector<Entry> entries;

template <size_t N>
Word stub(PARAMETERS) {
  return entries[N](a, b, c, d, e, f, g, h, i, j, k, l, w, x, y, z).value;
}

using Stub = Word (*)(PARAMETERS);

template <size_t... N>
Stub stub_for(const std::string& name, Word offset, std::index_sequence<N...>) {
  entries.emplace_back(name, offset);
  return std::array{stub<N>...}.at(entries.size() - 1);
}

Stub stub_for(const std::string& name, Word offset) {
  return stub_for(name, offset, std::make_index_sequence<128>{});
}

// A copy of a structure of the library, with a stub in place of each function.
template <size_t Bytes>
std::array<Word, (Bytes + 7) / 8> mirror(const std::string& name, Word offset) {
  std::array<Word, (Bytes + 7) / 8> words;
  for (size_t n = 0; n < words.size(); ++n) {
    const Reply word = ask({Request::kRead, offset + 8 * n, 0, {}, {}});
    const std::string member = name + "[" + std::to_string(n) + "]";
    words[n] = word.kind == Reply::kOffset ? Word(stub_for(member, word.value)) : word.value;
  }
  return words;
}

const void* kernels(Word offset, const char* name) {
  const Reply found = ask({Request::kCall, offset, 0, {Word(name)}, {}});
  if (found.kind != Reply::kOffset) return nullptr;
  static const auto flash = mirror<sizeof(regard::Kernels)>("regard_kernels", found.value);
  return &flash;
}

}  // namespace

#define STRUCTURE(name, offset, bytes) auto name = mirror<bytes>(#name, offset);
#define FUNCTION(name, offset)                                       \
  static const Stub name##_stub = stub_for(#name, offset);           \
  Word name(PARAMETERS) { return name##_stub(a, b, c, d, e, f, g, h, i, j, k, l, w, x, y, z); }
// The one function that returns an address in the library.
#define CHOOSER(name, offset) \
  const void* name(const char* wanted) { return kernels(offset, wanted); }

extern "C" {
#include "exports.h"
}

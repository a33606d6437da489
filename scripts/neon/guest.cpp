// The aarch64 process that runs the NEON kernels for host.cpp, which is on its standard input.
#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <cstdio>
#include <cstdlib>

#include "messages.h"

namespace {

constexpr Word kMostPages = 1 << 20;
Word borrowed[kMostPages], borrowed_count, hosts_parallel_for;

template <class Move, class T>
void pass(Move move, T&& x) {
  if (!transfer(move, STDIN_FILENO, x)) _exit(0);
}

// The threads' shares are run one after another, so that two never wait for the same page.
int32_t parallel_for(int64_t begin, int64_t end, int64_t, void (*body)(int64_t, int64_t, void*),
                     void* context) {
  for (int64_t n = begin; n < end; ++n) body(n, n + 1, context);
  return 0;
}

void on_fault(int, siginfo_t* fault, void* context) {
  auto& counter = static_cast<ucontext_t*>(context)->uc_mcontext.pc;
  if (counter == hosts_parallel_for) {
    counter = reinterpret_cast<Word>(parallel_for);
    return;
  }
  const Word address = reinterpret_cast<Word>(fault->si_addr) / kPage * kPage;
  // If the host may not read the page either, it dies as it would have with the kernel inside it.
  pass(write, Reply{Reply::kBorrow, address});
  Page* page = reinterpret_cast<Page*>(address);
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
  const void* mapped = mmap(page, kPage, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (mapped != page || borrowed_count == kMostPages) {
    fprintf(stderr, "A NEON kernel touched %p, which cannot be mapped.\n", fault->si_addr);
    _exit(1);
  }
  pass(read, *page);
  borrowed[borrowed_count++] = address;
}

void give_back() {
  while (borrowed_count) {
    const Word address = borrowed[--borrowed_count];
    Page* page = reinterpret_cast<Page*>(address);
    pass(write, Reply{Reply::kGiveBack, address});
    pass(write, *page);
    munmap(page, kPage);
  }
}

Word carry_out(const Request& request, char* library) {
  void* target = library + request.offset;
  if (request.kind == Request::kRead) return *static_cast<Word*>(target);
  const Word* n = request.words;
  const double* r = request.reals;
  hosts_parallel_for = request.parallel_for;
  return reinterpret_cast<Word (*)(PARAMETERS)>(target)(
      n[0], n[1], n[2], n[3], n[4], n[5], n[6], n[7], n[8], n[9], n[10], n[11], r[0], r[1], r[2],
      r[3]);
}

// The start of the library that holds the address, or null.
char* library_of(void* address) {
  Dl_info found;
  return dladdr(address, &found) ? static_cast<char*>(found.dli_fbase) : nullptr;
}

}  // namespace

// glibc clears long runs with DC ZVA, which qemu 7 cannot resume after a fault.
extern "C" void* memset(void* to, int value, size_t count) {
  for (size_t n = 0; n < count; ++n) static_cast<volatile char*>(to)[n] = value;
  return to;
}

int main(int, char** arguments) {
  void* opened = dlopen(arguments[1], RTLD_NOW);
  if (!opened) {
    fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  char* library = library_of(dlsym(opened, "regard_kernels"));
  struct sigaction action = {};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, nullptr);
  for (Request request;;) {
    pass(read, request);
    const Word result = carry_out(request, library);
    give_back();
    const bool inside = library_of(reinterpret_cast<void*>(result)) == library;
    const Word offset = result - reinterpret_cast<Word>(library);
    pass(write, inside ? Reply{Reply::kOffset, offset} : Reply{Reply::kValue, result});
  }
}

// What passes between host.cpp, in the tests' process, and guest.cpp, under qemu.
//
// A kernel's arguments point into the host's memory, and only the kernel knows how far. So the
// guest starts each call with none of that memory, and borrows each page that the kernel touches,
// at the same address. This takes no knowledge of any kernel. A kernel may take integers, pointers
// and floats, must return an integer or nothing, and may keep no pointer from one call to the next.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstdint>

using Word = uint64_t;
constexpr Word kPage = 4096;

// The registers and stack slots that arguments arrive in. A function ignores those it lacks.
#define PARAMETERS                                                                            \
  Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k, Word l, \
      double w, double x, double y, double z

struct Request {
  enum : Word { kCall, kRead } kind;
  Word offset;        // Of the function or the word, from the start of the kernels' library.
  Word parallel_for;  // The host's, which the kernel will try to call.
  Word words[12];
  double reals[4];
};

struct Reply {
  // The host answers kBorrow with the page at `value`. After kGiveBack the guest sends that page.
  // kValue and kOffset end a request, the latter if its result is an address in the library.
  enum : Word { kBorrow, kGiveBack, kValue, kOffset } kind;
  Word value;
};

// Reads or writes all of x. False if the other process has gone.
template <class Move, class T>
bool transfer(Move move, int socket, T& x) {
  for (size_t done = 0; done < sizeof x;) {
    const ssize_t count = move(socket, reinterpret_cast<char*>(&x) + done, sizeof x - done);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    if (count > 0) done += count;
  }
  return true;
}

struct Page {
  char bytes[kPage];
};

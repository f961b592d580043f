// The library that every program of a run loads. In a recorded run it logs what the programs read
// of the clock, and in a replay it feeds that back. See docs/clock.md.
//
// Any function here may be called before the constructors have run, from a signal handler, or by an
// allocator that is setting itself up. So the core takes no lock and allocates nothing.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

#define EXPORT __attribute__((visibility("default")))
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))

// The function that ours replaces.
#define NEXT(name)                                       \
  ({                                                     \
    static __typeof__(&name) next;                       \
    next ? next : (next = dlsym(RTLD_NEXT, #name));      \
  })

// A system call that returns -errno, and leaves errno alone.
#define KERNEL(...) kernel((long[7]){__VA_ARGS__})
long kernel(const long *call);

// pthread_atfork, without making every program of an older image load libpthread.
int __register_atfork(void (*before)(void), void (*parent)(void), void (*child)(void), void *);

typedef int64_t ns;
#define MILLISECOND 1000000LL
#define SECOND 1000000000LL

static inline ns to_ns(struct timespec t) { return t.tv_sec * SECOND + t.tv_nsec; }
static inline struct timespec from_ns(ns n) { return (struct timespec){n / SECOND, n % SECOND}; }

// The finaliser of SplitMix64, as a hash of two numbers.
static inline uint64_t mix(uint64_t hash, uint64_t value) {
  uint64_t z = hash + 0x9e3779b97f4a7c15 * (value + 1);
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

// repro/runner/preload.py writes `struct feed` and reads `struct log`. Keep the two in step.

enum kind { WALL, MONOTONIC, CPU, KEY, NAME };
enum { CLOCKS = CPU + 1, KEYS = 6, MAX_ITEMS = 1 << 18 };

struct item {
  uint32_t reader;
  uint16_t kind;
  uint16_t after_sleep;
  int64_t value;
};

// The clocks and the processors when a step began.
struct start {
  ns wall, monotonic;
  uint32_t usable_processors, online_processors;
};

struct feed {
  uint64_t entropy;
  uint64_t recipe;     // a hash that differs in a probe or at another commit
  struct start start;  // all zero while recording
  char real_clock[1000];  // the programs that get the real clock, each between slashes
  uint64_t count;
  struct item items[];  // for each reader its keys, and then its readings of one clock after another
};

struct log {
  struct start start;
  uint64_t count;
  struct item items[MAX_ITEMS];
};

// What the processes of one step share. It begins as zeros.
struct shared {
  struct log log;
  uint32_t has_begun, readers;
  uint64_t first_environment;
  ns offsets[CLOCKS];  // of the clocks, as the latest reader left them
  ns sleep_ended;      // when the program `sleep` last woke, on the real wall clock
  struct { uint64_t hash; int64_t pid; } lineages[1 << 15];
  struct { uint64_t key, count; } counters[1 << 17];
  struct { uint64_t digest, check; } digests[1 << 14];  // of files, for the compiler cache
};

// step.c
extern const struct feed *feed;
extern struct shared *shared;
extern char program[32];
bool is_active(void);
bool is_fed(void);
bool is_program(const char *name);
bool log_item(struct item item);
ns real_time(clockid_t clock);

// readers.c. A reader is one thread of one process, from the moment that it first reads.
struct reader {
  uint32_t number;
  bool is_repeat;  // the same command has read before
  uint64_t stream;
  uint64_t *counts[KEYS];
  const struct item *next[CLOCKS];  // what it is to be fed
};
void describe_process(void);
struct reader *this_reader(void);
void take_reading(struct reader *reader, enum kind clock);
void withdraw(struct reader *reader);
void count_reader(const uint64_t hashes[KEYS]);
int fork_unnoticed(void);

// trace.c
void note_reader(const uint64_t hashes[KEYS]);

// clock.c
ns offset_of(clockid_t clock);
void note_sleep(ns length);

// entropy.c
void draw_entropy(void *to, size_t size);

// processors.c
void count_processors(struct start *start);

// languages.c
extern PER_THREAD const char *last_gettimeofday;  // where it was called from

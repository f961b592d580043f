// Telling which recorded reader a thread is.
//
// A reader has several keys, from "the third run of this program" to "exactly this process". Each
// is a hash of what is known of it, and of how many readers had that hash before. In a replay, it
// is the recorded reader with which it shares the most exact key. So it gets its own seed back even
// when programs start in another order, or with other arguments.
#include "preload.h"

#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { SAME_COMMAND = 2, MAX_COLLISIONS = 64 };

static struct {
  uint64_t arguments, first_operand, environment;
  uint64_t lineage;  // the arguments of its ancestors, and which of their forks led to it
  uint64_t forks;
  bool is_fork;
} process;
static PER_THREAD struct reader reader;

static uint64_t mix_text(uint64_t hash, const char *text) {
  while (*text) hash = (hash ^ (unsigned char)*text++) * 0x100000001b3;  // FNV-1a
  return mix(hash, 0);
}

static uint64_t hash_of_path(long length, char *path) {
  path[length < 0 ? 0 : length] = 0;
  return path[0] == '/' ? mix_text(0, path) : 0;  // the name of a pipe differs each time
}

static void hash_arguments(void) {
  char buffer[1024];
  long file = KERNEL(SYS_openat, AT_FDCWD, (long)"/proc/self/cmdline", O_RDONLY | O_CLOEXEC), size;
  uint64_t word = 0, words = 0;
  bool is_option = false;
  while ((size = KERNEL(SYS_read, file, (long)buffer, sizeof buffer)) > 0)
    for (char *c = buffer; c < buffer + size; c++) {
      if (!word) is_option = *c == '-' || *c == '+';
      word = mix(word, *c);
      if (*c) continue;
      if (words++ && !is_option && !process.first_operand) process.first_operand = word;
      process.arguments = mix(process.arguments, word);
      word = 0;
    }
  KERNEL(SYS_close, file);
}

// A sum, so that the variables which the whole step has cancel out.
static uint64_t hash_environment(void) {
  uint64_t sum = 0;
  for (char **each = environ; each && *each; each++)
    if (strncmp(*each, "MAKEFLAGS=", 10) && strncmp(*each, "MFLAGS=", 7))  // they can hold a pid
      sum += mix_text(0, *each);
  if (!shared->has_begun) shared->first_environment = sum;
  return sum - shared->first_environment;
}

static uint64_t lineage_of(long pid) {
  size_t slot = pid % LENGTH(shared->lineages);
  return shared->lineages[slot].pid == pid ? shared->lineages[slot].hash : 0;
}

static void set_lineage(uint64_t hash) {
  long pid = KERNEL(SYS_getpid);
  size_t slot = pid % LENGTH(shared->lineages);
  shared->lineages[slot].pid = pid;
  shared->lineages[slot].hash = process.lineage = hash;
}

static void before_fork(void) { process.forks++; }

static void in_child(void) {
  set_lineage(mix(process.lineage, process.forks));
  process.forks = 0;
  process.is_fork = true;
  reader = (struct reader){0};
}

__attribute__((constructor)) static void follow_forks(void) {
  if (is_active()) __register_atfork(before_fork, NULL, in_child, NULL);
}

// The child takes this process's place, with the same keys.
int fork_unnoticed(void) {
  __auto_type same_process = process;
  struct reader same_reader = reader;
  pid_t child = fork();
  process = same_process, reader = same_reader;
  set_lineage(process.lineage);
  return child;
}

void describe_process(void) {
  extern char *program_invocation_short_name;
  strncpy(program, program_invocation_short_name, sizeof program - 1);
  hash_arguments();
  process.environment = hash_environment();
  uint64_t before_exec = lineage_of(KERNEL(SYS_getpid));  // none after vfork or posix_spawn
  set_lineage(mix(before_exec ?: lineage_of(KERNEL(SYS_getppid)), process.arguments));
}

// From the least exact to the most. Each includes those before it.
static void describe_reader(uint64_t hashes[KEYS]) {
  char thread[16] = "", path[1024];
  if (KERNEL(SYS_gettid) != KERNEL(SYS_getpid)) KERNEL(SYS_prctl, PR_GET_NAME, (long)thread);
  long size = sizeof path - 1, stdout_link = (long)"/proc/self/fd/1";
  uint64_t folder = hash_of_path(KERNEL(SYS_getcwd, (long)path, size), path);
  uint64_t output = hash_of_path(KERNEL(SYS_readlinkat, AT_FDCWD, stdout_link, (long)path, size), path);
  uint64_t facts[KEYS] = {
      mix_text(mix_text(process.is_fork, program), thread),
      process.first_operand,  // such as the script that an interpreter runs
      mix(process.arguments, folder),
      output,
      process.environment,
      // Only this tells identical background jobs apart. Any change to a script would shift it.
      mix(process.lineage, feed->recipe),
  };
  for (int i = 0; i < KEYS; i++) hashes[i] = mix(i ? hashes[i - 1] : 0, facts[i]);
}

static uint64_t *counter_of(uint64_t key) {
  size_t slot = 0;
  for (int i = 0; i < MAX_COLLISIONS; i++) {
    uint64_t found = 0, *place = &shared->counters[slot = (key + i) % LENGTH(shared->counters)].key;
    __atomic_compare_exchange_n(place, &found, key, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    if (!found || found == key) break;
  }
  return &shared->counters[slot].count;  // of another key, once the table is full
}

// The first key of the recorded reader that shares the most exact one, or NULL.
static const struct item *find_recorded(const uint32_t keys[KEYS]) {
  const struct item *best = NULL, *end = feed->items + feed->count;
  int best_level = -1;
  for (const struct item *item = feed->items; item + KEYS <= end; item++) {
    if (item->kind != KEY) continue;
    for (int level = best_level + 1; level < KEYS; level++)
      if (item[level].value == keys[level]) best = item, best_level = level;
    item += KEYS - 1;
  }
  return best;
}

static void become(const struct item *recorded, uint32_t keys[KEYS]) {
  for (int i = 0; i < KEYS; i++) keys[i] = recorded[i].value;
  const struct item *end = feed->items + feed->count;
  for (const struct item *item = recorded + KEYS; item < end && item->kind < CLOCKS; item++)
    if (!reader.next[item->kind]) reader.next[item->kind] = item;
}

static void log_reader(const uint32_t keys[KEYS]) {
  for (size_t at = 0; at < strlen(program); at += sizeof(int64_t)) {
    struct item name = {reader.number, NAME};
    memcpy(&name.value, program + at, sizeof name.value);
    log_item(name);
  }
  for (int i = 0; i < KEYS; i++) log_item((struct item){reader.number, KEY, .value = keys[i]});
}

struct reader *this_reader(void) {
  if (reader.number) return &reader;
  reader.number = __atomic_add_fetch(&shared->readers, 1, __ATOMIC_RELAXED);
  uint64_t hashes[KEYS];
  uint32_t keys[KEYS];
  describe_reader(hashes);
  note_reader(hashes);
  for (int i = 0; i < KEYS; i++) {
    reader.counts[i] = counter_of(hashes[i]);
    uint64_t earlier = __atomic_fetch_add(reader.counts[i], 1, __ATOMIC_RELAXED);
    keys[i] = mix(hashes[i], earlier);
    if (i == SAME_COMMAND) reader.is_repeat = earlier;
  }
  const struct item *recorded = find_recorded(keys);
  if (recorded) become(recorded, keys);
  if (!is_fed()) log_reader(keys);
  reader.stream = feed->entropy;
  for (int i = 0; i < KEYS - 1; i++) reader.stream = mix(reader.stream, keys[i]);
  return &reader;
}

// For one that the compiler cache has made needless, so that later readers keep their keys.
void count_reader(const uint64_t hashes[KEYS]) {
  for (int i = 0; i < KEYS; i++) __atomic_fetch_add(counter_of(hashes[i]), 1, __ATOMIC_RELAXED);
}

void take_reading(struct reader *reader, enum kind clock) {
  const struct item *next = reader->next[clock];
  bool has_more = next && next + 1 < feed->items + feed->count && next[1].kind == clock;
  reader->next[clock] = has_more ? next + 1 : NULL;
}

// It is not the recorded reader after all, so the next one like it may be.
void withdraw(struct reader *reader) {
  for (int i = 0; i < KEYS; i++) __atomic_fetch_sub(reader->counts[i], 1, __ATOMIC_RELAXED);
  memset(reader->next, 0, sizeof reader->next);
}

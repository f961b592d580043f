// Looking a compiler's call up in the cache, and then repeating its effects or making its entry.
#include "cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <link.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

// An entry is CACHE/KEY/DIGEST. Each that is made or used gets a line in USED, with the time it saved.
#define CACHE "/repro/cache"
#define USED CACHE "/used"

static FILE *entry;
static bool is_spoilt;
static char **first_variables, **command_variables;
static ns command_took;

static bool matches(const char *text, const char *const *patterns) {
  for (; *patterns; patterns++)
    if (!fnmatch(*patterns, text, 0)) return true;
  return false;
}
#define MATCHES(text, ...) matches(text, (const char *const[]){__VA_ARGS__, NULL})

static bool is_gcc(const char *executable) {
  return MATCHES(basename(executable), "gcc", "[gc]++", "*-gcc", "*-[gc]++", "*gcc-[0-9]*", "*g++-[0-9]*");
}

static bool is_cached_program(const char *executable) {
  return is_gcc(executable) || MATCHES(basename(executable), "verilator_bin", "ccache");
}

bool is_toolchain(const char *executable) {
  return is_cached_program(executable) ||
         MATCHES(basename(executable), "cc1", "cc1plus", "collect2", "as", "*-as", "ld", "*-ld", "*ld.bfd",
                 "*ld.gold", "sha256sum");
}

static const char *value_in(char **variables, const char *name) {
  size_t length = strlen(name);
  for (; variables && *variables; variables++)
    if (!strncmp(*variables, name, length) && (*variables)[length] == '=') return *variables + length + 1;
  return NULL;
}

static bool may_be_cached(const char *executable, char **arguments) {
  if (!is_cached_program(executable)) return false;
  for (int each = STDOUT_FILENO; each <= STDERR_FILENO; each++)  // a pipe must be able to stand in
    if (isatty(each) || errno == EBADF) return false;
  for (char **each = arguments; *each; each++)  // ccache's own -E writes to a new name each time
    if (MATCHES(*each, "-m*=native") || (is_gcc(executable) && !strcmp(*each, "-E"))) return false;
  if (strcmp(basename(executable), "ccache")) return true;
  // Otherwise it is left alone, and the compiler that it starts is cached.
  return arguments[1] && is_gcc(arguments[1]) && value_in(environ, "CCACHE_NODIRECT") &&
         !strcmp(value_in(environ, "CCACHE_DIR") ?: "", CCACHE_FOLDER);
}

// The key: all that is known of a call before it runs.

static uint64_t mix_in(uint64_t key, const char *text) { return mix(key, digest_of(text, strlen(text))); }

static int mix_in_library(struct dl_phdr_info *library, size_t size, void *key) {
  char path[PATH_MAX];
  if (realpath(*library->dlpi_name ? library->dlpi_name : "/proc/self/exe", path))
    *(uint64_t *)key = mix(mix_in(*(uint64_t *)key, path), digest_of_path(path));
  return 0;
}

static uint64_t key_of(char **arguments, const char *folder) {
  uint64_t key = mix_in(is_same_file(STDOUT_FILENO, "/proc/self/fd/2"), folder), variables = 0;
  for (; *arguments; arguments++) key = mix_in(key, *arguments);
  for (char **each = environ; *each; each++)  // libc and ccache read these without `getenv`
    if (MATCHES(*each, "CCACHE_*", "GCONV_*", "GLIBC_*", "LANG*", "LC_*", "LD_*", "LOCPATH=*", "NLSPATH=*",
                "PATH=*", "TMPDIR=*", "TZ*"))
      variables += mix_in(0, *each);
  dl_iterate_phdr(mix_in_library, &key);
  cpu_set_t usable = {0};  // Verilator's -j 0 decides how its output is split
  sched_getaffinity(0, sizeof usable, &usable);
  mode_t mask = umask(0);
  umask(mask);
  return mix(mix(mix(mix(key, variables), mask), CPU_COUNT(&usable)), sysconf(_SC_NPROCESSORS_ONLN));
}

uint64_t digest_of_variable(const char *name) {
  const char *value = value_in(first_variables, name);
  if (strcmp(name, "MAKEFLAGS")) return value ? mix_in(1, value) : 0;
  // It holds make's process id and the command line's variables. GCC reads it only for the jobserver
  // of link-time optimisation, which gets no entry; Verilator asks whether there is a jobserver.
  if (!value || !is_program("verilator_bin")) return 0;
  const char *server = strstr(value, "--jobserver-auth=") ?: strchr(value, 0);
  return mix_in(mix(digest_of(value, server - value), !*server), server + strcspn(server, " "));
}

static char **copy_of(char **variables) {
  size_t count = 1;
  while (variables[count - 1]) count++;
  char **copy = calloc(count, sizeof *copy);
  return copy ? memcpy(copy, variables, count * sizeof *copy) : NULL;
}

void set_for_command(const char *assignment) {
  environ = command_variables;
  putenv(strdup(assignment));
  command_variables = environ;
  environ = first_variables;
}

int run_command(const char *command) {
  command_took -= real_time(CLOCK_MONOTONIC);
  environ = command_variables;
  int status = NEXT(system)(command);
  environ = first_variables;
  command_took += real_time(CLOCK_MONOTONIC);
  return status;
}

static void note_use(const char *path, ns saved) {
  int file = open(USED, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
  dprintf(file, "%s %lld\n", path + sizeof CACHE, (long long)saved);
  close(file);
}

// Making an entry.

static const char *entry_draft(void) {
  static char path[64];
  snprintf(path, sizeof path, CACHE "/draft-%d", getpid());
  return path;
}

void spoil(void) { is_spoilt = true; }

void add_fact(enum fact_kind kind, const char *name, uint64_t value, const void *data, size_t size) {
  struct fact fact = {kind, strlen(name) + 1, value, size};
  if (is_spoilt || (!entry && !(entry = fopen(entry_draft(), "we")))) return spoil();
  fwrite(&fact, sizeof fact, 1, entry), fwrite(name, fact.name_size, 1, entry);
  if (size) fwrite(data, size, 1, entry);
}

static void finish_entry(const char *folder, ns took) {
  char path[PATH_MAX];
  add_files();
  add_fact(TOOK, "", took, NULL, 0);
  struct bytes bytes = {0};
  if (!is_spoilt && !fflush(entry) && !ferror(entry)) bytes = map_file(entry_draft());
  if (!bytes.data) return;
  snprintf(path, sizeof path, "%s/%016lx", folder, digest_of(bytes.data, bytes.size));
  mkdir(folder, 0755);
  if (!rename(entry_draft(), path)) note_use(path, 0);
}

// Using an entry.

struct cursor {
  struct bytes rest;
  struct fact fact;
  const char *name, *data;
};

static bool advance(struct cursor *at) {
  struct bytes *rest = &at->rest;
  if (rest->size < sizeof at->fact) return false;
  memcpy(&at->fact, rest->data, sizeof at->fact);
  size_t size = sizeof at->fact + at->fact.name_size + at->fact.data_size;
  if (size > rest->size || at->fact.data_size > rest->size) return false;
  at->name = rest->data + sizeof at->fact, at->data = at->name + at->fact.name_size;
  rest->data += size, rest->size -= size;
  return at->fact.name_size && !at->data[-1];
}

static bool has_same_inputs(struct bytes bytes) {
  static uint64_t (*const digest_of_input[])(const char *) = {
      [VARIABLE] = digest_of_variable, [PATH] = digest_of_path, [LISTING] = digest_of_listing};
  for (struct cursor at = {bytes}; advance(&at);)
    if (at.fact.kind < LENGTH(digest_of_input) && digest_of_input[at.fact.kind](at.name) != at.fact.value)
      return false;
  return true;
}

static bool restore_files(struct bytes bytes) {
  for (struct cursor at = {bytes}; advance(&at);) {
    enum fact_kind kind = at.fact.kind;
    if (kind != WROTE_FILE && kind != MADE_FOLDER && kind != REMOVED) continue;
    unlink(at.name);
    if (kind == MADE_FOLDER && mkdir(at.name, at.fact.value)) return false;
    if (kind != WROTE_FILE) continue;
    int file = open(at.name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    bool is_written = write_all(file, at.data, at.fact.data_size) && !fchmod(file, at.fact.value);
    if (close(file) || !is_written) return unlink(at.name), false;
  }
  return true;
}

// Only Verilator knows what to say when its `make` has failed. So it runs after all, in silence,
// until it comes to that command.
static struct {
  int status, descriptors[3];
} failed_command;

static void catch_up(int status) {
  failed_command.status = status;
  int nowhere = open("/dev/null", O_WRONLY);
  for (int each = 1; each <= 2; each++) failed_command.descriptors[each] = dup(each), dup2(nowhere, each);
  close(nowhere);
}

// Exits, unless the command fails.
static void repeat_effects(struct bytes bytes, const char *path) {
  for (struct cursor at = {bytes}; advance(&at);) {
    uint64_t hashes[KEYS];
    int status;
    switch (at.fact.kind) {
      case PRINTED: write_all(at.fact.value, at.data, at.fact.data_size); break;
      case BEGAN_READER: count_reader(memcpy(hashes, at.data, sizeof hashes)); break;
      case SET_VARIABLE: set_for_command(at.name); break;
      case RAN_COMMAND: if ((status = run_command(at.name))) return catch_up(status); break;
      case TOOK: note_use(path, at.fact.value); break;
      default: break;
    }
  }
  _exit(0);
}

// The entry whose inputs are all as they are now. Its path is left in `path`.
static struct bytes look_up(const char *folder, char path[PATH_MAX]) {
  struct bytes found = {0};
  DIR *entries = opendir(folder);
  for (struct dirent *each; entries && !found.data && (each = readdir(entries));) {
    snprintf(path, PATH_MAX, "%s/%s", folder, each->d_name);
    struct bytes bytes = map_file(path);
    if (bytes.data && has_same_inputs(bytes) &&
        digest_of(bytes.data, bytes.size) == strtoull(each->d_name, NULL, 16))
      found = bytes;
    else unmap(bytes);
  }
  if (entries) closedir(entries);
  return found;
}

static void end_like(int status) {
  if (WIFSIGNALED(status)) signal(WTERMSIG(status), SIG_DFL), raise(WTERMSIG(status));
  _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

// Returns if the program is to run.
static void use_cache(char **arguments) {
  char executable[PATH_MAX] = "", here[PATH_MAX], folder[64], path[PATH_MAX];
  if (readlink("/proc/self/exe", executable, sizeof executable - 1) < 0 || !environ ||
      !may_be_cached(executable, arguments) || !getcwd(here, sizeof here) ||
      !(first_variables = copy_of(environ)) || !(command_variables = copy_of(environ)))
    return;
  snprintf(folder, sizeof folder, CACHE "/%016lx", key_of(arguments, here));
  struct bytes found = look_up(folder, path);
  if (found.data) return restore_files(found) ? repeat_effects(found, path) : unmap(found);
  ns started = real_time(CLOCK_MONOTONIC);
  int status;
  if (!trace(&status)) return;
  if (!status) finish_entry(folder, real_time(CLOCK_MONOTONIC) - started - command_took);
  unlink(entry_draft());
  end_like(status);
}

__attribute__((constructor)) static void on_start(int count, char **arguments) {
  int saved = errno;
  if (!is_traced() && is_active() && !access(CACHE, F_OK)) use_cache(arguments);
  errno = saved;
}

// What a traced program tells its tracer.

EXPORT char *getenv(const char *name) {
  if (is_traced()) tell_tracer(READS_VARIABLE, name);
  return (char *)value_in(environ, name);
}

// GCC calls this only for __DATE__, __TIME__ and __TIMESTAMP__.
EXPORT struct tm *localtime(const time_t *time) {
  if (is_traced()) tell_tracer(READS_DATE, NULL);
  return NEXT(localtime)(time);
}

EXPORT int system(const char *command) {
  if (failed_command.status) {
    for (int each = 1; each <= 2; each++) dup2(failed_command.descriptors[each], each);
    return failed_command.status;
  }
  if (!command || !is_traced()) return NEXT(system)(command);
  for (char **each = environ; *each; each++) {
    char **same = first_variables;
    while (same && *same && *same != *each) same++;
    if (!same || !*same) tell_tracer(SETS_VARIABLE, *each);
  }
  long status = tell_tracer(RUNS_COMMAND, command);
  return status < 0 ? NEXT(system)(command) : status;
}

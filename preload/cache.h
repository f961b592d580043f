// The compiler cache. See docs/architecture.md, and repro/runner/compiler_cache.py for the host's side.
//
// A call of GCC or Verilator is traced, so all that it looked at is known, even files that were not
// there. An entry holds those inputs and the call's effects. When every input is as it was, the
// effects are repeated in place of the call. A call that does anything unforeseen gets no entry.
//
// Unlike the rest of the library, this allocates: it runs in a constructor, and only in those programs.
#include "preload.h"

#include <stdio.h>

// The image's own ccache gives the same results whatever it holds, so it is neither input nor output.
#define CCACHE_FOLDER "/var/cache/ccache"

// An entry is a series of facts. Each is followed by its name, with a NUL, and then by its data.
struct fact {
  enum fact_kind {
    // Inputs. The value is the digest that they had.
    VARIABLE, PATH, LISTING,
    // Changes to files. The value is a mode.
    WROTE_FILE, MADE_FOLDER, REMOVED,
    // Other effects, in their order.
    PRINTED,       // the value is a descriptor
    BEGAN_READER,  // the data is what `count_reader` takes
    SET_VARIABLE,  // for the command that follows
    RAN_COMMAND,   // which is run again each time: it is Verilator's `make`
    TOOK,          // nanoseconds, without that command
  } kind;
  uint32_t name_size;
  uint64_t value, data_size;
};

// cache.c
bool is_toolchain(const char *executable);
void add_fact(enum fact_kind kind, const char *name, uint64_t value, const void *data, size_t size);
void spoil(void);  // this call gets no entry
uint64_t digest_of_variable(const char *name);
int run_command(const char *command);
void set_for_command(const char *assignment);

// files.c
struct bytes {
  const char *data;  // NULL if the file cannot be read
  size_t size;
};
struct bytes map_file(const char *path);
void unmap(struct bytes bytes);
uint64_t digest_of(const void *data, size_t size);
uint64_t digest_of_path(const char *path);
uint64_t digest_of_listing(const char *folder);

enum access {
  LOOKS,     // at whether it is there, or at what it holds
  LISTS,
  WRITES,    // through a link
  REPLACES,  // the name itself
  OTHER,     // in a way that an entry cannot repeat
};
void note_access(const char *path, enum access access);
void add_files(void);  // the inputs and outputs; any access after this spoils the entry

// trace.c
enum message {
  HELLO, OWES_REPORT, HAS_LOOKED, READS_VARIABLE, BEGINS_READER, READS_DATE, SETS_VARIABLE, RUNS_COMMAND,
};
bool is_traced(void);
long tell_tracer(enum message message, const void *about);
// Returns false in a child, which goes on to be the program; and true once that has ended.
bool trace(int *status);
bool is_same_file(int descriptor, const char *path);
bool write_all(int descriptor, const char *data, size_t size);

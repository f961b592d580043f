// Following a call and its children with ptrace. A filter lets the system calls that are known to be
// harmless pass, and stops at all others. The tracer only watches: the call runs as it would alone.
#include "cache.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

// What no system call shows comes as the spare arguments of one that compilers have no use for.
#define MESSAGE SYS_getsid
#define NOBODY (-1)
// The kernel reads only the lower half of a descriptor. The filter lets this upper half pass.
#define MARK 0x6e6f5354
#define UNWATCHED_CWD ((long)MARK << 32 | (uint32_t)AT_FDCWD)
// Made by images/steps/warm-up.sh. It is the one script that is known to read no variable.
#define HEADER_SCRIPT "/usr/local/bin/with-precompiled-header"
enum { NONE = -1, USUAL_TEXT = 256, LONGEST_TEXT = 1 << 16 };

#if defined(__x86_64__)
#define ARCHITECTURE AUDIT_ARCH_X86_64
#define CALL_IN(r) {r.orig_rax, r.rdi, r.rsi, r.rdx, r.r10}
#elif defined(__aarch64__)
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#define CALL_IN(r) {r.regs[8], r.regs[0], r.regs[1], r.regs[2], r.regs[3]}
#endif

static const int harmless[] = {
    SYS_write, SYS_writev, SYS_pwrite64, SYS_lseek, SYS_close, SYS_close_range, SYS_fstat, SYS_fstatfs,
    SYS_ftruncate, SYS_fallocate, SYS_fadvise64, SYS_fchmod, SYS_fsync, SYS_fcntl, SYS_flock, SYS_ioctl,
    SYS_dup, SYS_dup3, SYS_pipe2, SYS_ppoll, SYS_sendfile, SYS_copy_file_range, SYS_getcwd, SYS_umask,
    SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_membarrier,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack, SYS_restart_syscall,
    SYS_clone, SYS_clone3, SYS_wait4, SYS_waitid, SYS_exit, SYS_exit_group, SYS_futex, SYS_prctl,
    SYS_set_tid_address, SYS_set_robust_list, SYS_rseq, SYS_sched_yield, SYS_sched_getaffinity, SYS_getcpu,
    SYS_getpid, SYS_getppid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_uname,
    SYS_prlimit64, SYS_getrusage, SYS_times, SYS_sysinfo, SYS_clock_gettime, SYS_gettimeofday,
    SYS_nanosleep, SYS_clock_nanosleep, SYS_getrandom,  // for the names of temporary files
#ifdef __x86_64__
    SYS_arch_prctl, SYS_dup2, SYS_pipe, SYS_poll, SYS_fork, SYS_vfork, SYS_getrlimit, SYS_setrlimit,
#endif
};

// Which arguments, from 1, are a folder's descriptor, a path and the flags of an `open`.
static const struct path_call {
  int number;
  enum access access;
  int folder, path, flags;
} path_calls[] = {
    {SYS_openat, LOOKS, 1, 2, 3}, {SYS_newfstatat, LOOKS, 1, 2}, {SYS_statx, LOOKS, 1, 2},
    {SYS_faccessat, LOOKS, 1, 2}, {SYS_faccessat2, LOOKS, 1, 2}, {SYS_readlinkat, LOOKS, 1, 2},
    {SYS_execve, LOOKS, 0, 1}, {SYS_statfs, LOOKS, 0, 1},
    {SYS_getdents64, LISTS, 1}, {SYS_fchmodat, WRITES, 1, 2}, {SYS_utimensat, WRITES, 1, 2},
    {SYS_mkdirat, REPLACES, 1, 2}, {SYS_unlinkat, REPLACES, 1, 2},
    {SYS_renameat, REPLACES, 1, 2}, {SYS_renameat, REPLACES, 3, 4}, {SYS_symlinkat, OTHER, 2, 3},
#ifdef __x86_64__
    {SYS_open, LOOKS, 0, 1, 2}, {SYS_stat, LOOKS, 0, 1}, {SYS_lstat, LOOKS, 0, 1},
    {SYS_access, LOOKS, 0, 1}, {SYS_readlink, LOOKS, 0, 1}, {SYS_getdents, LISTS, 1},
    {SYS_chmod, WRITES, 0, 1}, {SYS_mkdir, REPLACES, 0, 1}, {SYS_unlink, REPLACES, 0, 1},
    {SYS_rename, REPLACES, 0, 1}, {SYS_rename, REPLACES, 0, 2}, {SYS_symlink, OTHER, 0, 2},
#endif
};

static const char *in_proc(pid_t process, const char *name, int descriptor) {
  static PER_THREAD char path[64];
  snprintf(path, sizeof path, descriptor < 0 ? "/proc/%d/%s" : "/proc/%d/%s/%d", process, name, descriptor);
  return path;
}

// The program's side.

static enum { UNASKED, ALONE, TRACED } state;

long tell_tracer(enum message message, const void *about) {
  volatile long answer = NONE;
  KERNEL(MESSAGE, NOBODY, message, (long)about, (long)&answer);
  return answer;
}

bool is_traced(void) {
  if (state == UNASKED) state = tell_tracer(HELLO, NULL) == NONE ? ALONE : TRACED;
  return state == TRACED;
}

void note_reader(const uint64_t hashes[KEYS]) {
  if (is_traced()) tell_tracer(BEGINS_READER, hashes);
}

// Each stop costs two turns of the scheduler, and GCC looks for the image's headers in thousands of
// places. Those are reported in batches. A late report is as good, as any write still stops at once.
static struct {
  char lines[LONGEST_TEXT], *latest;
  size_t size;
  enum { UNUSED, OPEN, CLOSED } state;
} batch;

static void send_batch(void) {
  tell_tracer(HAS_LOOKED, batch.lines);
  batch.size = 0;
}

// The folder to open it from: a marked one, if the path is now in the batch.
static long folder_for(const char *path) {
  bool is_the_images = !strncmp(path, "/usr/", 5) || !strncmp(path, "/opt/", 5);
  size_t length = strcspn(path, "\n");
  if (!is_the_images || path[length] || length >= PATH_MAX || batch.state == CLOSED ||
      !(is_program("cc1") || is_program("cc1plus")))
    return AT_FDCWD;
  if (batch.state == UNUSED) batch.state = OPEN, tell_tracer(OWES_REPORT, NULL);
  if (batch.size && !strcmp(batch.latest, path)) return UNWATCHED_CWD;
  if (batch.size + length + 2 > sizeof batch.lines) send_batch();
  if (batch.size) batch.lines[batch.size++] = '\n';
  batch.latest = strcpy(batch.lines + batch.size, path);
  batch.size += length;
  return UNWATCHED_CWD;
}

__attribute__((destructor)) static void send_last_batch(void) {
  if (batch.state == OPEN) send_batch(), tell_tracer(HELLO, NULL);
  batch.state = CLOSED;
}

EXPORT int open(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  if (state != TRACED || flags & ~(O_NOCTTY | O_CLOEXEC | O_PATH)) return NEXT(open)(path, flags, mode);
  long file = KERNEL(SYS_openat, folder_for(path), (long)path, flags);
  return file < 0 ? (errno = -file, -1) : file;
}

// glibc would ask about every folder on the way, and each question is a stop.
char *__realpath_chk(const char *path, char *resolved, size_t room);  // glibc's own, without dlsym
EXPORT char *realpath(const char *path, char *resolved) {
  if (!is_traced() || !path) return __realpath_chk(path, resolved, PATH_MAX);
  char found[PATH_MAX] = "";
  int file = open(path, O_PATH | O_CLOEXEC);
  if (file < 0) return NULL;
  long link = (long)in_proc(getpid(), "fd", file);
  long size = KERNEL(SYS_readlinkat, UNWATCHED_CWD, link, (long)found, PATH_MAX - 1);
  close(file);
  if (size <= 0) return __realpath_chk(path, resolved, PATH_MAX);
  return resolved ? strcpy(resolved, found) : strdup(found);
}

static bool install_filter(void) {
#define LOAD_AT(offset) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset)
#define LOAD(field) LOAD_AT(offsetof(struct seccomp_data, field))
#define IF(value, yes, no) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, yes, no)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
  const struct sock_filter start[] = {
      LOAD(arch), IF(ARCHITECTURE, 1, 0), RETURN(TRACE), LOAD(nr),
      IF(SYS_openat, 1, 0), IF(SYS_readlinkat, 0, 4),
      LOAD_AT(offsetof(struct seccomp_data, args[0]) + 4), IF(MARK, 1, 0), RETURN(TRACE), RETURN(ALLOW),
      // Any descriptor but stdin was opened under our eyes.
      IF(SYS_read, 2, 0), IF(SYS_readv, 1, 0), IF(SYS_pread64, 0, 4),
      LOAD(args[0]), IF(STDIN_FILENO, 0, 1), RETURN(TRACE), RETURN(ALLOW),
  };
  struct sock_filter code[LENGTH(start) + LENGTH(harmless) + 2], *next = mempcpy(code, start, sizeof start);
  for (size_t i = 0; i < LENGTH(harmless); i++)
    *next++ = (struct sock_filter)IF(harmless[i], LENGTH(harmless) - i, 0);
  *next++ = (struct sock_filter)RETURN(TRACE);
  *next++ = (struct sock_filter)RETURN(ALLOW);
  return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
         !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH(code), code});
}

// The tracer's side.

static struct pollfd watched[3];  // for SIGCHLD, and then the pipes that stand in for stdout and stderr
static sigset_t usual_mask;
static int unheard = 1;  // hellos that are due: one from each program, and one after its last batch
static pid_t top;

bool write_all(int descriptor, const char *data, size_t size) {
  for (ssize_t written; size; data += written, size -= written)
    if ((written = write(descriptor, data, size)) < 0) return false;
  return true;
}

bool is_same_file(int descriptor, const char *path) {
  struct stat a, b;
  return !fstat(descriptor, &a) && !stat(path, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static void pass_output_on(void) {
  char data[1 << 16];
  for (int descriptor = 1; descriptor <= 2; descriptor++) {
    ssize_t size;
    while ((size = read(watched[descriptor].fd, data, sizeof data)) > 0) {
      add_fact(PRINTED, "", descriptor, data, size);
      if (!write_all(descriptor, data, size)) spoil();
    }
    if (!size) watched[descriptor].fd = NONE;
  }
}

static long peek(pid_t process, long address) { return ptrace(PTRACE_PEEKDATA, process, address, 0); }

static const char *text_at(pid_t process, long address) {
  static long words[LONGEST_TEXT / sizeof(long) + 1];
  size_t skipped = address % sizeof(long);  // so as not to read past the end of a page
  for (size_t most = USUAL_TEXT; most <= LONGEST_TEXT; most *= 16) {
    struct iovec here = {words, most}, there = {(void *)address, most};
    ssize_t size = process_vm_readv(process, &here, 1, &there, 1, 0);  // which some engines forbid
    if (size > 0 && memchr(words, 0, size)) return (char *)words;
  }
  errno = 0;
  for (size_t i = 0; i < LENGTH(words) && !errno; i++) {
    words[i] = peek(process, address - skipped + i * sizeof(long));
    size_t from = i ? 0 : skipped;
    if (!errno && memchr((char *)&words[i] + from, 0, sizeof(long) - from)) return (char *)words + skipped;
  }
  return spoil(), "";
}

static void on_path_call(pid_t process, const struct path_call *kind, const long *call) {
  const char *name = kind->path && call[kind->path] ? text_at(process, call[kind->path]) : "";
  if (!*name && kind->access == LOOKS) return;  // about a file that is open already
  int folder = kind->folder ? call[kind->folder] : AT_FDCWD, flags = kind->flags ? call[kind->flags] : 0;
  enum access access = kind->access;
  if (flags & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC)) access = flags & O_APPEND ? OTHER : WRITES;
  if (kind->number == SYS_utimensat && call[3]) access = OTHER;  // to a time other than now
  if (*name == '/') return note_access(name, access);
  char path[PATH_MAX + LONGEST_TEXT + 16];
  ssize_t size = readlink(in_proc(process, folder == AT_FDCWD ? "cwd" : "fd", folder), path, PATH_MAX);
  if (size <= 0 || *path != '/') return spoil();
  sprintf(path + size, "/%s", name);
  note_access(path, access);
}

// The command runs here, where it is not traced, so that each of its compiles can have an entry.
static int on_command(const char *command) {
  static bool has_run;
  if (has_run) spoil();
  has_run = true;
  pass_output_on();
  add_files();
  add_fact(RAN_COMMAND, command, 0, NULL, 0);
  sigset_t mask;
  sigprocmask(SIG_SETMASK, &usual_mask, &mask);
  int status = run_command(command);
  sigprocmask(SIG_SETMASK, &mask, NULL);
  if (status) spoil();
  return status;
}

static long on_message(pid_t process, enum message message, long about) {
  uint64_t hashes[KEYS];
  const char *text;
  switch (message) {
    case HELLO:
      return unheard--, 0;
    case OWES_REPORT:
      return unheard++, 0;
    case HAS_LOOKED:
      for (char *lines = (char *)text_at(process, about), *line; (line = strsep(&lines, "\n"));)
        note_access(line, LOOKS);
      return 0;
    case READS_VARIABLE:
      text = text_at(process, about);
      return add_fact(VARIABLE, text, digest_of_variable(text), NULL, 0), 0;
    case BEGINS_READER:
      for (int i = 0; i < KEYS; i++) hashes[i] = peek(process, about + i * sizeof *hashes);
      return add_fact(BEGAN_READER, "", 0, hashes, sizeof hashes), 0;
    case SETS_VARIABLE:
      if (process != top) break;
      text = text_at(process, about);
      set_for_command(text);
      return add_fact(SET_VARIABLE, text, 0, NULL, 0), 0;
    case RUNS_COMMAND:
      text = text_at(process, about);
      if (process == top && *text) return on_command(text);
      break;
    case READS_DATE:
      break;
  }
  return spoil(), NONE;
}

static void on_system_call(pid_t process) {
  struct user_regs_struct registers;
  if (ptrace(PTRACE_GETREGSET, process, NT_PRSTATUS, &(struct iovec){&registers, sizeof registers}))
    return spoil();
  long call[] = CALL_IN(registers);
  if (call[0] == MESSAGE && call[1] == NOBODY) {
    ptrace(PTRACE_POKEDATA, process, call[4], on_message(process, call[2], call[3]));
    return;
  }
  // GCC's -pipe gives the assembler a stdin of its own.
  bool is_known = call[0] == SYS_read && !is_same_file(STDIN_FILENO, in_proc(process, "fd", 0));
  for (size_t i = 0; i < LENGTH(path_calls); i++)
    if (path_calls[i].number == call[0]) on_path_call(process, &path_calls[i], call), is_known = true;
  if (!is_known) spoil();
}

// Any other program might read the clock, or variables without `getenv`.
static void on_exec(pid_t process) {
  char executable[PATH_MAX] = "", arguments[128] = "";
  unheard++;
  int file = open(in_proc(process, "cmdline", NONE), O_RDONLY);
  bool is_known = read(file, arguments, sizeof arguments - 2) > 0 &&
                  readlink(in_proc(process, "exe", NONE), executable, sizeof executable - 1) > 0 &&
                  (is_toolchain(executable) || !strcmp(strchr(arguments, 0) + 1, HEADER_SCRIPT));
  close(file);
  if (is_known) note_access(executable, LOOKS);
  else spoil();
}

static void on_stop(pid_t process, int status) {
  int event = status >> 16, signal = WSTOPSIG(status);
  if (event == PTRACE_EVENT_SECCOMP) on_system_call(process);
  if (event == PTRACE_EVENT_EXEC) on_exec(process);
  ptrace(PTRACE_CONT, process, 0, event ? 0L : signal);
}

static int follow(void) {
  for (;;) {
    int status;
    for (pid_t process; (process = waitpid(-1, &status, WNOHANG | __WALL));) {
      if (process < 0) return spoil(), W_EXITCODE(EXIT_FAILURE, 0);
      if (WIFSTOPPED(status)) on_stop(process, status);
      else if (process == top) return pass_output_on(), status;
    }
    poll(watched, LENGTH(watched), -1);
    if (watched[0].revents) read(watched[0].fd, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo));
    if (watched[1].revents || watched[2].revents) pass_output_on();
  }
}

bool trace(int *status) {
  int out[2], errors[2] = {NONE, NONE}, start[2];
  bool is_joined = is_same_file(STDOUT_FILENO, "/proc/self/fd/2");
  if (pipe(start) || pipe(out) || (!is_joined && pipe(errors)) || (top = fork_unnoticed()) < 0) return false;
  if (!top) {
    bool is_seized = false;
    close(start[1]);
    read(start[0], &is_seized, sizeof is_seized);
    dup2(out[1], STDOUT_FILENO), dup2(is_joined ? out[1] : errors[1], STDERR_FILENO);
    close(start[0]), close(out[0]), close(out[1]), close(errors[0]), close(errors[1]);
    if (is_seized && install_filter()) state = UNASKED, is_traced();
    return false;
  }
  signal(SIGCHLD, SIG_DFL);  // if it were ignored, no stop would wake us
  sigset_t children;
  sigemptyset(&children), sigaddset(&children, SIGCHLD);
  sigprocmask(SIG_BLOCK, &children, &usual_mask);
  int descriptors[] = {signalfd(NONE, &children, 0), out[0], errors[0]};
  for (size_t i = 0; i < LENGTH(watched); i++) {
    watched[i] = (struct pollfd){descriptors[i], POLLIN};
    fcntl(descriptors[i], F_SETFL, O_NONBLOCK), fcntl(descriptors[i], F_SETFD, FD_CLOEXEC);
  }
  // It fails under a debugger or an emulator, and on some hosts. The program then says no hello.
  long options = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                 PTRACE_O_TRACEVFORK | PTRACE_O_EXITKILL;
  bool is_seized = !ptrace(PTRACE_SEIZE, top, 0, options);
  write(start[1], &is_seized, sizeof is_seized);
  close(start[0]), close(start[1]), close(out[1]), close(errors[1]);
  *status = follow();
  if (unheard) spoil();
  return true;
}

// The files that a traced call looks at and changes, and their digests.
#include "cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ABSENT, UNREADABLE, MAX_LINKS = 40 };
#define SETTLED (20 * MILLISECOND)  // a file's times move in ticks, so a newer one may change unseen

// A path without links or dots, as it was before the call changed it.
static struct node {
  char *path;
  struct stat before;
  uint64_t digest, listing;
  bool is_listed, is_changed;
  struct node *next;
} *first, **last = &first;
static void *nodes;
static bool is_closed;

struct bytes map_file(const char *path) {
  struct bytes bytes = {0};
  struct stat status;
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return bytes;
  if (!fstat(file, &status)) {
    size_t size = status.st_size;
    const char *data = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : "";
    if (data != MAP_FAILED) bytes = (struct bytes){data, size};
  }
  close(file);
  return bytes;
}

void unmap(struct bytes bytes) {
  if (bytes.size) munmap((void *)bytes.data, bytes.size);
}

// It need not withstand an attacker: a cache serves one record, which can run anything anyway.
uint64_t digest_of(const void *data, size_t size) {
  uint64_t lanes[8] = {0}, digest = size;
  for (size_t at = 0; at < size; at += sizeof lanes) {
    uint64_t words[LENGTH(lanes)] = {0};
    if (size - at >= sizeof words) memcpy(words, data + at, sizeof words);
    else memcpy(words, data + at, size - at);
    for (size_t i = 0; i < LENGTH(lanes); i++) lanes[i] = mix(lanes[i], words[i]);
  }
  for (size_t i = 0; i < LENGTH(lanes); i++) digest = mix(digest, lanes[i]);
  return digest;
}

// Every compile reads the compiler and the same headers, so the step's processes share their digests.
static uint64_t digest_of_content(const char *path, const struct stat *status) {
  uint64_t version = mix(mix(digest_of(path, strlen(path)), status->st_ino), to_ns(status->st_ctim));
  __auto_type slot = &shared->digests[version % LENGTH(shared->digests)];
  uint64_t digest = __atomic_load_n(&slot->digest, __ATOMIC_RELAXED);
  if ((slot->check ^ digest) == version) return digest;
  bool is_settled = real_time(CLOCK_REALTIME) - to_ns(status->st_ctim) > SETTLED;
  // It is not mapped, or another program could crash this one by truncating it.
  static char chunk[1 << 16];
  int file = open(path, O_RDONLY | O_CLOEXEC);
  ssize_t size;
  for (digest = 0; (size = read(file, chunk, sizeof chunk)) > 0;) digest = mix(digest, digest_of(chunk, size));
  close(file);
  if (size < 0) return UNREADABLE;
  if (is_settled) slot->digest = digest, slot->check = version ^ digest;
  return digest;
}

static bool read_link(const char *path, char target[PATH_MAX]) {
  ssize_t size = readlink(path, target, PATH_MAX - 1);
  target[size < 0 ? 0 : size] = 0;
  return size > 0;
}

// A file's content counts even if only its size or time was asked for.
static uint64_t examine(const char *path, struct stat *status) {
  char target[PATH_MAX];
  if (lstat(path, status)) return *status = (struct stat){0}, ABSENT;
  if (S_ISREG(status->st_mode)) return mix(status->st_mode, digest_of_content(path, status));
  read_link(path, target);
  return mix(status->st_mode, digest_of(target, strlen(target)));
}

uint64_t digest_of_path(const char *path) { return examine(path, &(struct stat){0}); }

// A sum, so that single names can be taken out again.
uint64_t digest_of_listing(const char *folder) {
  uint64_t sum = 0;
  DIR *listing = opendir(folder);
  if (!listing) return ABSENT;
  for (struct dirent *each; (each = readdir(listing));) sum += digest_of(each->d_name, strlen(each->d_name));
  closedir(listing);
  return sum;
}

// Without what the call itself has added or removed.
static uint64_t listing_before(const struct node *folder) {
  uint64_t sum = digest_of_listing(folder->path);
  size_t length = strlen(folder->path);
  for (const struct node *each = first; each; each = each->next) {
    const char *name = strrchr(each->path, '/') + 1;
    if (!each->is_changed || name != each->path + length + 1 || strncmp(each->path, folder->path, length))
      continue;
    int was_there = each->digest != ABSENT, is_there = !lstat(each->path, &(struct stat){0});
    sum += (was_there - is_there) * digest_of(name, strlen(name));
  }
  return sum;
}

static int by_path(const void *a, const void *b) {
  return strcmp(((const struct node *)a)->path, ((const struct node *)b)->path);
}

static struct node *node_at(char *path) {
  struct node **found = tfind(&(struct node){path}, &nodes, by_path);
  if (found) return *found;
  struct node *node = calloc(1, sizeof *node);
  if (!node || !(node->path = strdup(path)) || !tsearch(node, &nodes, by_path)) abort();
  node->digest = examine(path, &node->before);
  mode_t mode = node->before.st_mode;
  if (mode && !S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode)) spoil();
  *last = node, last = &node->next;
  return node;
}

// Nothing that a compiler writes depends on these, but for the figures of its own time and memory.
static bool is_ignored(const char *path) {
  static const char *const patterns[] = {
      "/dev/null", "/dev/repro", "/repro/feed", "/proc/meminfo", "/proc/self/cmdline", "/proc/self/exe",
      "/proc/self/fd/1", "/proc/self/maps", "/proc/self/stat*", "/proc/[0-9]*/stat*", "/proc/sys/vm/*",
      "/sys/devices/system/*", "/sys/kernel/mm/*", CCACHE_FOLDER "/*",
  };
  for (size_t i = 0; i < LENGTH(patterns); i++)
    if (!fnmatch(patterns[i], path, 0)) return !strstr(path, "..") && !strstr(path, "/ccache.conf");
  return false;
}

// Follows an absolute path as the kernel does. Each name on the way becomes an input.
static struct node *walk(const char *whole, bool follows_last) {
  char path[2 * PATH_MAX] = "", rest[2 * PATH_MAX], target[2 * PATH_MAX];
  struct node *node = NULL;
  int links = 0;
  if (strlen(whole) >= PATH_MAX) return spoil(), NULL;
  for (char *left = strcpy(rest, whole), *name; (name = strsep(&left, "/"));) {
    if (!*name || !strcmp(name, ".")) continue;
    if (!strcmp(name, "..")) {
      if (*path) *strrchr(path, '/') = 0;
      node = *path ? node_at(path) : NULL;
      continue;
    }
    strcat(strcat(path, "/"), name);
    bool is_special = !strcmp(path, "/proc") || !strcmp(path, "/sys") || !strcmp(path, "/dev");
    if (is_special || strlen(path) >= PATH_MAX) return spoil(), NULL;
    node = node_at(path);
    bool is_last = !left || !left[strspn(left, "/")];
    if (S_ISLNK(node->before.st_mode) && (follows_last || !is_last) && read_link(path, target)) {
      strcat(strcat(target, "/"), left ?: "");
      if (++links > MAX_LINKS || strlen(target) >= PATH_MAX) return spoil(), NULL;
      *(*target == '/' ? path : strrchr(path, '/')) = 0;
      left = strcpy(rest, target);
      node = *path ? node_at(path) : NULL;
    } else if (!is_last && !S_ISDIR(node->before.st_mode) && !node->is_changed) {
      return NULL;
    }
  }
  return node ?: node_at("/");
}

void note_access(const char *path, enum access access) {
  if (is_ignored(path)) return;
  if (is_closed || access == OTHER) return spoil();
  struct node *node = walk(path, access != REPLACES);
  if (!node || access == LOOKS) return;
  if (access != LISTS) {
    node->is_changed = true;
  } else if (!node->is_listed && S_ISDIR(node->before.st_mode)) {
    node->is_listed = true;
    node->listing = listing_before(node);
  }
}

static void add_output(const struct node *node) {
  struct stat now;
  const struct stat *before = &node->before;
  bool is_same = examine(node->path, &now) == node->digest && now.st_ino == before->st_ino;
  if (is_same && (S_ISDIR(now.st_mode) || to_ns(now.st_ctim) == to_ns(before->st_ctim))) return;
  if (S_ISDIR(before->st_mode) || before->st_nlink > 1) return spoil();
  if (!now.st_mode) return add_fact(REMOVED, node->path, 0, NULL, 0);
  if (S_ISDIR(now.st_mode)) return add_fact(MADE_FOLDER, node->path, now.st_mode & 07777, NULL, 0);
  struct bytes bytes = S_ISREG(now.st_mode) ? map_file(node->path) : (struct bytes){0};
  if (!bytes.data) return spoil();
  add_fact(WROTE_FILE, node->path, now.st_mode & 07777, bytes.data, bytes.size);
  unmap(bytes);
}

void add_files(void) {
  if (is_closed) return;
  is_closed = true;
  for (const struct node *node = first; node; node = node->next) {
    // Another program may have changed an input while the call was reading it.
    if (!node->is_changed && digest_of_path(node->path) != node->digest) spoil();
    if (node->is_listed && listing_before(node) != node->listing) spoil();
    add_fact(PATH, node->path, node->digest, NULL, 0);
    if (node->is_listed) add_fact(LISTING, node->path, node->listing, NULL, 0);
  }
  for (const struct node *node = first; node; node = node->next)
    if (node->is_changed) add_output(node);
}

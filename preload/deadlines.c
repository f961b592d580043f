// Waiting. A deadline is made from the clock that a program was fed, and the kernel needs it on the
// real one: otherwise the wait would end at once, or never.
#include "preload.h"

#include <errno.h>
#include <linux/futex.h>
#include <mqueue.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdarg.h>
#include <sys/select.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define NEVER 8000000000  // seconds; adding an offset to a later time could overflow

// For a wait whose clock is a hidden attribute. No machine has been up for thirty years.
#define CLOCK_OF(t) ((t)->tv_sec > 1000000000 ? CLOCK_REALTIME : CLOCK_MONOTONIC)

static const struct timespec *real_deadline(clockid_t clock, const struct timespec *t,
                                            struct timespec *to) {
  bool is_valid = t && t->tv_sec > 0 && t->tv_sec < NEVER && t->tv_nsec >= 0 && t->tv_nsec < SECOND;
  if (!is_valid) return t;
  ns real = to_ns(*t) - offset_of(clock);
  *to = from_ns(real > 0 ? real : 1);
  return to;
}

#define REAL(clock, t) real_deadline(clock, t, &(struct timespec){0})
#define TIMED(name, parameters, ...) \
  EXPORT int name parameters { return NEXT(name)(__VA_ARGS__, REAL(CLOCK_REALTIME, t)); }
#define CLOCKED(name, parameters, ...) \
  EXPORT int name parameters { return NEXT(name)(__VA_ARGS__, clock, REAL(clock, t)); }
typedef const struct timespec *deadline;

TIMED(sem_timedwait, (sem_t *s, deadline t), s)
TIMED(pthread_mutex_timedlock, (pthread_mutex_t *m, deadline t), m)
TIMED(pthread_rwlock_timedrdlock, (pthread_rwlock_t *l, deadline t), l)
TIMED(pthread_rwlock_timedwrlock, (pthread_rwlock_t *l, deadline t), l)
TIMED(pthread_timedjoin_np, (pthread_t p, void **result, deadline t), p, result)
TIMED(cnd_timedwait, (void *c, void *m, deadline t), c, m)
TIMED(mtx_timedlock, (void *m, deadline t), m)
TIMED(mq_timedsend, (mqd_t q, const char *text, size_t n, unsigned rank, deadline t), q, text, n, rank)
CLOCKED(sem_clockwait, (sem_t *s, clockid_t clock, deadline t), s)
CLOCKED(pthread_cond_clockwait, (pthread_cond_t *c, pthread_mutex_t *m, clockid_t clock, deadline t), c, m)
CLOCKED(pthread_mutex_clocklock, (pthread_mutex_t *m, clockid_t clock, deadline t), m)
CLOCKED(pthread_rwlock_clockrdlock, (pthread_rwlock_t *l, clockid_t clock, deadline t), l)
CLOCKED(pthread_rwlock_clockwrlock, (pthread_rwlock_t *l, clockid_t clock, deadline t), l)
CLOCKED(pthread_clockjoin_np, (pthread_t p, void **result, clockid_t clock, deadline t), p, result)

EXPORT ssize_t mq_timedreceive(mqd_t q, char *text, size_t n, unsigned *rank, deadline t) {
  return NEXT(mq_timedreceive)(q, text, n, rank, REAL(CLOCK_REALTIME, t));
}

// On x86-64, an older glibc's dlsym finds the version for the condition variables of 2002.
EXPORT int pthread_cond_timedwait(pthread_cond_t *c, pthread_mutex_t *m, deadline t) {
  static __typeof__(&pthread_cond_timedwait) next;
  if (!next) next = dlvsym(RTLD_NEXT, __func__, "GLIBC_2.3.2") ?: dlsym(RTLD_NEXT, __func__);
  return next(c, m, REAL(CLOCK_OF(t), t));
}

#define TIMER(name, handle, absolute)                                                         \
  EXPORT int name(handle timer, int flags, const struct itimerspec *t, struct itimerspec *old) { \
    struct itimerspec real = *t;                                                              \
    if (flags & absolute) real.it_value = *REAL(CLOCK_OF(&t->it_value), &t->it_value);        \
    return newest(#name)(timer, flags, &real, old);                                           \
  }
// As above, `timer_settime` has an older version on x86-64.
#define newest(name) \
  ((int (*)(__typeof__(timer), int, const struct itimerspec *, struct itimerspec *))( \
      dlvsym(RTLD_NEXT, name, "GLIBC_2.3.3") ?: dlsym(RTLD_NEXT, name)))
TIMER(timer_settime, timer_t, TIMER_ABSTIME)
TIMER(timerfd_settime, int, TFD_TIMER_ABSTIME)

// C++ futures and Rust wait on a futex themselves, and older runtimes get entropy this way.
EXPORT long syscall(long number, ...) {
  long call[7] = {number};
  va_list arguments;
  va_start(arguments, number);
  for (int i = 1; i < 7; i++) call[i] = va_arg(arguments, long);
  va_end(arguments);
  struct timespec real;
  if (number == SYS_futex && (call[2] & FUTEX_CMD_MASK & 0xff) == FUTEX_WAIT_BITSET) {
    clockid_t clock = call[2] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    call[4] = (long)real_deadline(clock, (deadline)call[4], &real);
  }
  if (number == SYS_clock_gettime) return clock_gettime(call[1], (struct timespec *)call[2]);
  long result = kernel(call);
  if (result < 0 && result > -4096) return errno = -result, -1;
  if (number == SYS_getrandom && is_active()) draw_entropy((void *)call[1], result);
  return result;
}

// Sleeps are left as they are. The wall clock only needs to know of them.

EXPORT int clock_nanosleep(clockid_t clock, int flags, deadline t, struct timespec *left) {
  struct timespec real;
  if (flags & TIMER_ABSTIME) t = real_deadline(clock, t, &real);
  ns length = t->tv_sec < NEVER ? to_ns(*t) - (flags & TIMER_ABSTIME ? real_time(clock) : 0) : 0;
  int error = NEXT(clock_nanosleep)(clock, flags, t, left);
  if (!error && length > 0) note_sleep(length);
  return error;
}

#define SLEEP(type, name, parameters, asked, ...)     \
  EXPORT type name parameters {                       \
    ns length = asked;                                \
    type result = NEXT(name)(__VA_ARGS__);            \
    if (!result && length > 0) note_sleep(length);    \
    return result;                                    \
  }
SLEEP(int, nanosleep, (deadline t, struct timespec *left), t->tv_sec < NEVER ? to_ns(*t) : 0, t, left)
SLEEP(int, usleep, (useconds_t n), n * 1000LL, n)
SLEEP(unsigned, sleep, (unsigned n), n * SECOND, n)
SLEEP(int, select, (int n, fd_set *in, fd_set *out, fd_set *bad, struct timeval *t),
      t ? t->tv_sec * SECOND + t->tv_usec * 1000 : 0, n, in, out, bad, t)

# shellcheck shell=sh disable=SC2154
# Process 1 of every container. It runs each line on its stdin, and exits when that closes.
# It needs nothing but a POSIX shell, and uses `tar`, `find`, `stdbuf` and the like where they exist.
# Each reply goes to stdout and ends in $repro_marker, so that it cannot overtake a command's output.

exec 3<&0 </dev/null 2>/dev/null
# shellcheck disable=SC2034 # the lines on stdin use it
repro_newline='
'
export repro_wrapper=1 # the preloaded library leaves this script's own programs alone
repro_ccache=${CCACHE_DIR:-/root/.cache/ccache}

trap 'repro_stopped=1' USR1

repro_answer() {
  printf '%s\000%s' "$*" "$repro_marker"
}

# repro_put SIZE
# Unpacks the tar that follows on stdin, and replies with a status.
repro_put() {
  head -c "$1" <&3 | {
    tar -xof - -C / >/dev/null
    repro_status=$?
    cat >/dev/null
    exit "$repro_status"
  }
  repro_answer $?
}

# repro_get PATH...
# Replies with a tar of them. The paths start at the root, without their first slash.
repro_get() {
  TAR_OPTIONS='--no-unquote --hard-dereference' tar -cf - -C / -- "$@"
  repro_answer
}

# repro_get_deep FOLDER... FILE
# The same for one file whose path is too long for the kernel, given in steps.
repro_get_deep() {
  (
    while [ $# -gt 1 ]; do cd -P "./$1" || set -- "" ""; shift; done
    TAR_OPTIONS=--no-unquote tar -cf - -- "$1" # an empty tar, if it cannot be reached
  )
  repro_answer
}

# repro_starts SIZE PATH...
# Replies with the first bytes of each.
repro_starts() {
  [ ! -e "$2" ] || head -qc "$@"
  repro_answer
}

# repro_resolve LINK...
# Replies with where each leads, ended by a NUL. A link that leads nowhere stands for itself.
repro_resolve() {
  realpath -mz -- "$@" || for repro_link; do
    printf '%s\000' "$(readlink -f "$repro_link" || (cd -P "$repro_link" && pwd) || echo "$repro_link")"
  done
  repro_answer
}

repro_has_tar() {
  command -v tar >/dev/null && command -v head >/dev/null && command -v cat >/dev/null
  repro_answer $?
}

# Has every program of the next step load /repro/preload.so, if it can be loaded in this image.
# This file reaches the programs that tox or `env -i` start, which LD_PRELOAD would not.
repro_preload() {
  if ! [ -e /repro/preloaded ] && command -v head >/dev/null &&
    repro_error=$(LD_PRELOAD=/repro/preload.so /bin/sh -c true 2>&1) && [ -z "$repro_error" ]; then
    printf '\n/repro/preload.so\n' >>/etc/ld.so.preload && true >/repro/preloaded
  fi
  true >/dev/repro
}

# repro_run FOLDER [NAME=VALUE]... -- COMMAND...
# Replies with the exit status, whether it was told to stop, the out-of-memory kills so far, and
# then for each disk its block size, blocks, free blocks, inodes and free inodes. Before that, it
# replies with the names of the programs that it killed, one a line.
repro_run() {
  repro_stopped=0
  repro_watch <&3 &
  repro_watchers=$!
  if [ -n "$repro_most_draws" ]; then
    repro_watch_draws &
    repro_watchers="$repro_watchers $!"
  fi
  (repro_exec "$@") 2>&1 3<&-
  repro_status=$?
  # shellcheck disable=SC2086
  kill -s KILL $repro_watchers; wait $repro_watchers
  repro_let_stragglers_finish
  repro_answer
  repro_answer "$repro_killed"
  printf '%s %s ' "$repro_status" "$repro_stopped"
  repro_oom_kills
  stat -f -c '%S %b %a %c %d' / /src
  repro_answer
}

repro_exec() {
  umask 022
  # Rootless Podman ignores the limits that it is asked for. Bash's -u is dash's -p.
  # shellcheck disable=SC3045 # every /bin/sh in use has these
  { ulimit -S -s 8192; ulimit -c 0; ulimit -n 4096; ulimit -u 16384 || ulimit -p 16384; } 2>/dev/null
  cd "$1" || exit 125
  shift
  # What engines add of their own accord.
  unset repro_wrapper container OLDPWD TERM ftp_proxy http_proxy https_proxy no_proxy
  unset FTP_PROXY HTTP_PROXY HTTPS_PROXY NO_PROXY
  export PATH="/repro/bin:$PATH"
  while [ "$1" != -- ]; do
    # shellcheck disable=SC2163
    export "$1"
    shift
  done
  shift
  # A crash loses what is still in a buffer. ASan refuses to come second to stdbuf unless told.
  if [ -z "${LD_PRELOAD+set}" ] && command -v stdbuf >/dev/null; then
    export ASAN_OPTIONS="verify_asan_link_order=0${ASAN_OPTIONS:+:$ASAN_OPTIONS}"
    exec stdbuf -oL /bin/sh -c 'exec "$@"' sh "$@"
  fi
  exec /bin/sh -c 'exec "$@"' sh "$@"
}

# One line on stdin asks the command to stop, so that simulators flush. A second one, or EOF, kills it.
repro_watch() {
  trap '' HUP TERM # scripts clean up with `kill 0`
  read -r _
  kill -s USR1 $$ # and not a file, as the disk may be full
  kill -s TERM -- -1
  read -r _
  kill -s KILL -- -1
}

# Kills a run that has made more random draws than its recipe allows. After a TERM, a simulator
# would exit 0 and run its final checks.
repro_watch_draws() {
  while sleep 0.1; do
    [ "$(wc -l </repro/answers/drawn)" -gt "$repro_most_draws" ] && kill -s KILL -- -1
  done
}

# A `tee` may still hold the last lines; a daemon would never end. Two seconds tell them apart.
repro_let_stragglers_finish() {
  repro_waits=0 repro_killed=
  while kill -s 0 -- -1; do
    repro_waits=$((repro_waits + 1))
    [ "$repro_waits" -ne 200 ] || repro_name_stragglers
    [ "$repro_waits" -lt 200 ] || kill -s KILL -- -1
    [ "$repro_waits" -lt 400 ] || break
    command eval '(sleep 0.01)' # they may have left no process to sleep in, which ends a shell
  done
}

repro_name_stragglers() {
  for repro_process in /proc/[0-9]*; do
    [ "$repro_process" != /proc/$$ ] && read -r repro_name <"$repro_process/comm" &&
      repro_killed="$repro_killed$repro_name$repro_newline"
  done
}

# The engine's own flag can be wrong either way. These are the kernel's, cgroup v2 and v1.
repro_oom_kills() {
  for file in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
    [ -r "$file" ] && while read -r name count; do
      [ "$name" = oom_kill ] && echo "$count" && return
    done <"$file"
  done
  echo 0
}

# From here on, only newer files count as written. File times move in ticks: wait for the next.
repro_stamp() {
  [ -d /repro/answers ] && rm -rf /repro/answers/drawn /repro/answers/run-* # a build's own draws
  echo >/repro/stamp
  # shellcheck disable=SC3013
  until [ /repro/tick -nt /repro/stamp ]; do echo >/repro/tick || break; done
}

# repro_written PATH...
# Replies with "KIND MODE SIZE PATH" and a NUL for what is at or under each. The kinds are `new` and
# `old` for a file that was written, by its time of modification, `link`, and `private` for a new
# folder of mode 700. A file's ctime tells whether it was written, as a run cannot set that.
repro_written() {
  if find /repro/stamp -cnewer /repro/stamp -printf ''; then
    # Root has no privileges here, and can read only what the owner may.
    find -H "$@" -type l -printf 'link - - %p\0' -o -cnewer /repro/stamp \( \
      -type d \( -perm 700 -printf 'private - - %p\0' -o ! -perm -500 -exec chmod u+rx {} \; \) -o \
      -type f \( -perm -400 -o -exec chmod u+r {} \; -o -true \) \
      \( -newer /repro/stamp -printf new -o -printf old \) -printf ' %m %s %p\0' \)
  elif command -v find >/dev/null; then
    # Without ctime, any results in the worktree may have been written.
    find "$@" -type l -exec printf 'link - - %s\000' {} + -o \
      -type f -newer /repro/stamp -exec printf 'new - - %s\000' {} + -o \
      -type f -path '/src/*' -iname '*.xml' -exec printf 'old - - %s\000' {} +
  else
    repro_find "$@"
  fi
  [ $? -lt 128 ] || exit # it was killed, and a list that lacks the results could pass a failure
  repro_answer
}

# Replies with "TYPE MODE PATH" and "TARGET", each ended by a NUL, for all that was changed anywhere
# but in the compiler cache; then with what those folders hold; then with a status.
repro_changes() {
  find / /src /dev/shm -xdev \
    \( -path /repro -o -path /proc -o -path /sys -o -path /dev -o -path "$repro_ccache" \) -prune \
    -o -type d ! -uid 0 ! -readable -prune -o -cnewer /repro/stamp \
    \( -type d -fprint0 /repro/folders -o -true \) -printf '%y %m %p\0%l\0'
  repro_status=$?
  repro_answer
  LC_ALL=C sort -uz /repro/folders | LC_ALL=C xargs -0r ls -A || repro_status=1
  repro_answer
  repro_answer "$repro_status"
}

# repro_pack_build [FOLDER]
# Moves the paths in /repro/built into a tar, with their exact times and links, and adds that folder.
repro_pack_build() {
  { cat /repro/built; [ $# = 0 ] || find "$1" -depth -print0; } |
    tar -cPSf /repro/built.tar --format=posix --xattrs --no-recursion --null --no-unquote -T - &&
    { xargs -0r rm -df </repro/built || true; } # folders with older files in them stay
  repro_answer $?
}

repro_unpack_build() {
  tar -xpPf /repro/built.tar --xattrs --delay-directory-restore
  repro_answer $?
}

# Replies with the files that the compiler cache has gained since the worktree was copied in.
repro_compiled() {
  find "$repro_ccache" -type f -newer /repro/born ! -name stats -print0
  repro_answer
}

repro_find() {
  for repro_path; do
    # shellcheck disable=SC3013
    if [ -L "$repro_path" ]; then
      printf 'link - - %s\000' "$repro_path"
    elif [ -d "$repro_path" ]; then
      repro_find "$repro_path"/* "$repro_path"/.[!.]* "$repro_path"/..?*
    elif [ -f "$repro_path" ] && [ "$repro_path" -nt /repro/stamp ]; then
      printf 'new - - %s\000' "$repro_path"
    elif [ -f "$repro_path" ]; then
      case $repro_path in /src/*.xml) printf 'old - - %s\000' "$repro_path" ;; esac
    fi
  done
}

while IFS= read -r repro_line <&3; do
  eval "$repro_line"
done

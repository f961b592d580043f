"""The frozen types that all packages share.

    Recipe = Job + image + worktree          run(Recipe) -> Outcome
    Record = Recipe + Outcome + Origin

Those without a `Path` in them are stored in `record.toml` as they stand, and checked on the way in.
"""

from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from msgspec import Meta, Struct, field
from msgspec.structs import replace

SOURCE_ROOT = "/src"  # where a run finds its worktree

Count = Annotated[int, Meta(ge=0)]
Seconds = Annotated[float, Meta(ge=0, le=1e9)]
Sha256 = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
VariableName = Annotated[str, Meta(pattern=r"\A[A-Za-z_][A-Za-z0-9_]*\Z")]
PinnedReference = Annotated[str, Meta(pattern=r"\A\w[\w.:/-]*@sha256:[0-9a-f]{64}\Z")]
_Nanoseconds = Annotated[int, Meta(ge=0, le=2**62)]
_Processors = Annotated[int, Meta(ge=0, lt=2**32)]

_Part = TypeVar("_Part", bound=Struct)


class Frozen(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A value that can be stored, and checked when it is read back."""

    def part(self, kind: type[_Part]) -> _Part:
        """As a value of one of its base classes, without the fields that it adds."""
        return kind(**{name: getattr(self, name) for name in kind.__struct_fields__})


class Verdict(StrEnum):
    PASS = "pass"
    INCONCLUSIVE = "inconclusive"  # it exited 0, and nothing says whether it passed
    FAIL = "fail"
    ERROR = "error"
    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out-of-memory"

    @property
    def failed(self) -> bool:
        return self not in (Verdict.PASS, Verdict.INCONCLUSIVE)


class SeedRule(Frozen, frozen=True):
    """How a tool prints the seed that it picked, and the variables that pin it."""

    match: str  # group 1 is the seed
    env: tuple[VariableName, ...] = ()
    after: str = ""  # holds only just after such a line


class Rules(Frozen, frozen=True):
    """A project's own patterns, which add to the built-in ones."""

    fail: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    require: tuple[str, ...] = field(default=(), name="pass")
    silent_pass: bool = False  # its benches print nothing when they pass
    noise: tuple[str, ...] = ()
    seed: tuple[SeedRule, ...] = ()
    files: dict[str, str] = {}  # the text of each of its rule files, by name

    def with_patterns_of(self, other: "Rules") -> "Rules":
        joined = {
            key: tuple(dict.fromkeys(getattr(other, key) + getattr(self, key)))
            for key in ("fail", "ignore", "require")
        }
        return replace(self, **joined)


class Image(Frozen, frozen=True):
    """One exact image. Only `identity` decides whether another image is this one."""

    name: str
    digest: Annotated[str, Meta(pattern=r"\Asha256:[0-9a-f]{64}\Z")]
    identity: Sha256
    platform: Annotated[str, Meta(pattern=r"\A\w+/\w+(/[\w.]+)?\Z")]
    pull: tuple[PinnedReference, ...] = ()  # references that a registry was seen to serve
    tools: dict[str, str] = {}


class Worktree(Frozen, frozen=True):
    """A snapshot of the files that a run starts from."""

    archive: Path
    sha256: str
    files: int
    size: int

    @property
    def is_large(self) -> bool:
        """Whether it takes longer to copy than a short test takes to run."""
        return self.is_much_to_copy(times=1)

    def is_much_to_copy(self, times: int) -> bool:
        return times * self.files > 5_000 or times * self.size > 200 * 10**6


class GitIndex(Frozen, frozen=True):
    """How the files that git tracks differ from the worktree's. Paths start at the repository."""

    untracked: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()  # and yet in the worktree, as inputs
    absent: tuple[str, ...] = ()  # tracked, but deleted, left out, or a submodule
    modified: tuple[str, ...] = ()


class GitState(Frozen, frozen=True):
    """What git said of one repository, so that the `git` in the sandbox can say the same."""

    commit: str
    branch: str  # HEAD when detached
    dirty: bool
    describe: str  # of `git describe --long --always`
    describe_tags: str  # the same with `--tags`
    index: GitIndex | None = None  # only if something mentions `git ls-files`


class Seed(Frozen, frozen=True):
    """A seed that a run printed. The variables that pin it go to the command, not to the build."""

    value: str
    env: dict[VariableName, str] = {}


class Site(Frozen, frozen=True):
    """A place in the source that draws a random number."""

    name: str
    path: str
    line: Count
    text: str
    form: Literal["number", "index", "fraction"] = "number"  # what its values stand for
    background: bool = False  # in a process that never ends, such as one that draws each cycle


class Reader(Frozen, frozen=True):
    """One thread that read a clock or entropy.

    Its readings are in nanoseconds, and each but the first is counted from the one before.
    """

    program: str  # only for people
    keys: Annotated[str, Meta(pattern=r"\A[0-9a-f]{8}( [0-9a-f]{8}){5}\Z")]  # to know it again by
    wall: tuple[int, ...] = ()
    after_sleep: tuple[Count, ...] = ()  # which of those it made just after it had slept
    monotonic: tuple[int, ...] = ()
    cpu: tuple[int, ...] = ()


class StepReadings(Frozen, frozen=True):
    """What the build step or the command read of the machine."""

    entropy: Annotated[str, Meta(pattern=r"\A[0-9a-f]{16}\Z")]  # all of it is computed from this
    start: tuple[_Nanoseconds, _Nanoseconds] = (0, 0)  # on the wall clock and the monotonic one
    processors: tuple[_Processors, _Processors] = (0, 0)  # usable, and online
    readers: tuple[Reader, ...] = ()


class Readings(Frozen, frozen=True):
    """A step is fed its readings. One that has none gets the real clock, and new entropy."""

    build: StepReadings | None = None
    command: StepReadings | None = None


class Job(Frozen, frozen=True, kw_only=True):
    """What to run and how: the part of a recipe that is plain text."""

    command: Annotated[tuple[str, ...], Meta(min_length=1)]
    folder: str
    build: str | None = None
    env: dict[VariableName, str] = {}
    seed: Seed | None = None
    rules: Rules = Rules()
    timeout: Seconds | None = None
    memory: Count | None = None
    # What the run was granted. These only say what a replay must be granted again.
    secrets: tuple[VariableName, ...] = ()
    network: bool = False
    mounts: tuple[str, ...] = ()
    # Host paths that the files mention, each with the place in the worktree that it stands for.
    aliases: dict[str, str] = {}
    git: dict[str, GitState] = {}
    # From a shrink: which files are stimulus, and the calls that the stored draws belong to.
    stimulus: tuple[str, ...] = ()
    sites: tuple[Site, ...] = ()
    generators: tuple[str, ...] = ()

    @property
    def variables(self) -> dict[str, str]:
        """The command's environment variables."""
        return self.env | (self.seed.env if self.seed else {})

    def grant_options(self, given: "Grants | None" = None) -> list[str]:
        """The options that grant a replay what this run had, less what it is `given`."""
        given = given or Grants()
        mounted = {mount.target for mount in given.mounts}
        mounts = (("--mount", path) for path in self.mounts if path not in mounted)
        secrets = (("--secret", name) for name in self.secrets if name not in given.secrets)
        network = ["--network"] if self.network and not given.network else []
        return [*network, *(word for option in (*mounts, *secrets) for word in option)]


class File(Frozen, frozen=True):
    """A file's content, or a symbolic link's target."""

    data: bytes
    executable: bool = False
    is_link: bool = False


Edits = dict[str, File | None]  # by path in the worktree; None deletes


class Recipe(Job, frozen=True, kw_only=True):
    """Everything that can affect a run."""

    image: Image
    worktree: Worktree
    readings: Readings | None = None  # with None, the clock and entropy are left alone
    # Put in place before the build. A record has its edits in its worktree.
    edits: Edits = {}
    taps: dict[str, bytes] = {}  # sources, instrumented to log their draws and to take stored ones
    support: dict[str, bytes] = {}  # files under /repro
    # Put in place after it, so that runs which differ only in these share one build.
    overlay: dict[str, bytes] = {}
    feed: bytes | None = None  # the stored draws; with None, draws are neither fed nor logged
    log_limit: int | None = None  # of a run that reached it, so that the next one stops there too
    draw_limit: int | None = None  # the run is stopped soon after so many random draws
    evidence_only: bool = False  # bring back only the artifacts that the judge may read
    # Names the record that it is a variation of, whose compiler cache it may use and write to.
    cache_scope: str | None = None


class Mount(Frozen, frozen=True):
    source: str
    target: str
    writable: bool = False


class Grants(Frozen, frozen=True):
    """What a run may reach outside its sandbox. Only the user grants these, never a record."""

    network: bool = False
    mounts: tuple[Mount, ...] = ()
    secrets: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self.network or self.mounts or self.secrets)


class Ending(Frozen, frozen=True):
    """How a command ended. A death by signal N has the status 128 + N, as in a shell."""

    exit_status: int
    timed_out: bool = False
    out_of_memory: bool = False
    flooded: bool = False  # it was stopped, as its log had reached the limit
    in_build: bool = False
    killed_jobs: tuple[str, ...] = ()  # the programs that it left running, which we killed


class Judgement(Frozen, frozen=True):
    """The verdict on a run, from its log, its results and its ending."""

    verdict: Verdict
    signature: Annotated[str, Meta(pattern=r"\S")]
    line: int | None = None  # where the signature starts in the log, from 1
    licence_fault: bool = False
    file: str | None = None  # the artifact that has the signature, if the log does not
    cause_unknown: bool = False  # the signature says that the run failed, but not why


class Summary(Judgement, frozen=True, kw_only=True):
    """The part of an outcome that is plain text."""

    judge: str  # the hash of the rules that gave the verdict and the signature
    ending: Ending
    seconds: Seconds  # of the build step, reused or not, and the command
    log_start: Count = 0  # the bytes of the log that the build step printed
    left_out: tuple[str, ...] = ()  # artifacts that did not fit the limit


class Outcome(Summary, frozen=True, kw_only=True):
    log: Path
    artifacts: dict[str, Path] = {}  # by their path in the worktree
    drawn: Path | None = None  # the draws that an instrumented run made
    readings: Readings | None = None  # what it was fed, or else what it read


class Origin(Frozen, frozen=True, kw_only=True):
    """Where a record came from. None of it affects a run."""

    time: datetime
    host: str
    repro: str
    commit: str | None = None
    branch: str | None = None
    repository: str = "."  # the folder of the worktree that `commit` is of
    dirty: bool
    untracked: tuple[str, ...] = ()


class Divergence(Frozen, frozen=True):
    """The first line, from 1, on which two logs differ. A side is None where its log has ended."""

    line: int
    left: str | None
    right: str | None


class Difference(Frozen, frozen=True):
    """One way in which two runs differ, or one thing that a failure needs."""

    kind: str
    text: str
    transaction: Count | None = None  # of a random draw, from 1


class ShrinkSummary(Frozen, frozen=True):
    """What the shrink that made a record found."""

    needed: tuple[Difference, ...]
    minimal: bool
    runs: Count
    control: str | None = None  # the revision on whose design the shrunk test passes


class OriginalSummary(Frozen, frozen=True, kw_only=True):
    """The run that a shrunk record was shrunk from: the part of it that is plain text."""

    origin: Origin
    outcome: Summary
    run: Job


class Original(OriginalSummary, frozen=True, kw_only=True):
    files: dict[str, Path] = {}  # by their path in the record's folder `original`


class Record(Frozen, frozen=True, kw_only=True):
    recipe: Recipe
    outcome: Outcome
    origin: Origin
    patch: Path | None = None
    verified: bool | None = None  # whether an immediate replay reproduced it, if one was made
    findings: ShrinkSummary | None = None
    original: Original | None = None
    path: Path | None = None  # where it is stored, once it is


class Limits(Frozen, frozen=True):
    """Size limits. All are in bytes, except `files`."""

    snapshot: int = 2 * 10**9
    files: int = 200_000
    untracked_file: int = 100 * 10**6
    artifacts: int = 10**9
    log: int = 4 * 10**9
    record: int = 8 * 10**9
    image: int = 4 * 10**9
    cache: int = 10 * 10**9

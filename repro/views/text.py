"""Results as a few lines that a person can paste into a ticket."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from repro import wording
from repro.execution.results import Replay, describe_image
from repro.judge.masking import fingerprint
from repro.judge.recurrence import Agreement, Recurrence, fail_alike
from repro.model import Divergence, Origin, Outcome, Record, Summary, Verdict
from repro.views import likely_cause
from repro.workflows.results import Check, Cleaning, Pack, PackedImage, Recording

_AGREEMENT = {
    Agreement.SAME: "The logs agree.",
    Agreement.REORDERED: "The logs agree, apart from build messages or the order of lines.",
    Agreement.SO_FAR: "The logs agree, as far as both runs got.",
}
_LONGEST_PATTERN = 40
_GOOD_END = r"(?i)\bsuccess|\bend of (?:test|sim)|\b(?:test|sim).* (?:complete|finish|done|pass)"
_BAD_END = r"(?i)\bnot\b|n't|fail|error|time ?out|mismatch"
_LOOPBACK = ("localhost:", "127.", "[::1]")


def table(rows: Iterable[tuple[str, object]], indent: str = "") -> str:
    """Labels and values. Rows with no value are dropped, and values may have several lines."""
    kept = [(label, str(value)) for label, value in rows if value]
    width = max((len(label) for label, _ in kept), default=0) + 2
    margin = "\n" + indent + " " * width
    return "\n".join(
        f"{indent}{label:{width}}" + text.replace("\n", margin) for label, text in kept
    )


def shown_path(path: Path) -> str:
    """A path as one would type it here."""
    relative = os.path.relpath(path)
    return str(path) if relative.startswith("../../") else relative


def replay_command(record: Record) -> str:
    assert record.path
    return shlex.join(["repro", "replay", shown_path(record.path), *record.recipe.grant_options()])


def of_recording(recording: Recording) -> str:
    record, outcome = recording.record, recording.record.outcome
    passed = not outcome.verdict.failed
    verified = {None: "", True: "it reproduces", False: "an immediate replay did NOT reproduce it"}
    count = wording.plural(len(outcome.artifacts), "file")
    return table(
        [
            ("Verdict:", _verdict(outcome)),
            ("Signature:", not passed and outcome.signature),
            ("Found in:", outcome.file),
            *(_how_to_decide(recording) if outcome.verdict is Verdict.INCONCLUSIVE else ()),
            ("Hint:", _hint_to_ignore(outcome)),
            ("Seed:", record.recipe.seed and record.recipe.seed.value),
            (
                "Record:",
                shown_path(record.path)
                if record.path
                else not passed and "none, because the command exited 125 (cannot be tested)",
            ),
            ("Verified:", verified[record.verified]),
            ("Artifacts:", recording.artifacts and f"{shown_path(recording.artifacts)} ({count})"),
            ("Replay:", record.path and replay_command(record)),
        ]
    )


def _how_to_decide(recording: Recording) -> Iterator[tuple[str, str]]:
    outcome = recording.record.outcome
    last_lines = outcome.signature.split("\n")[1:]
    if jobs := outcome.ending.killed_jobs:
        yield (
            "Why:",
            f"it left {wording.some_of(jobs)} running in the background, and that was killed",
        )
        yield "Last lines:", "\n".join(last_lines)
        yield "To decide:", "end the command with `wait`, or with `kill` for a job that never ends"
        return
    yield "Why:", "it exited 0, but nothing that it printed or wrote says that it passed"
    yield "Last lines:", "\n".join(last_lines)
    again = "repro record --last" if recording.last else "repro record ..."
    pattern = shlex.quote(pattern_for(last_lines[-1])) if last_lines else ""
    ways = [
        f"if the last line means a pass:     {again} --pass {pattern}",
        f"if the last line means a failure:  {again} --fail {pattern}",
    ]
    silent = "if your benches are silent when they pass, put in repro.toml:  silent_pass = true"
    yield "To decide:", "\n".join([*ways, silent] if last_lines else [silent])


def _hint_to_ignore(outcome: Outcome) -> str | None:
    """Many VHDL benches stop with `severity failure` when they pass. Only the user can say so."""
    message = outcome.signature.partition("\n")[0].rpartition(": ")[2]
    sounds_good = re.search(_GOOD_END, message) and not re.search(_BAD_END, message)
    if outcome.verdict is not Verdict.FAIL or not sounds_good:
        return None
    pattern = shlex.quote(pattern_for(message).removeprefix("^"))
    return f"if the bench always ends like this when it passes, add  --ignore {pattern}"


def pattern_for(line: str) -> str:
    """A pattern for the words of a line, whatever its values are."""
    words = re.split(r"\S*\d\S*|<\w+>|…", line.strip())
    longest = max(words, key=lambda part: len(part.strip())).strip()[:_LONGEST_PATTERN]
    escaped = re.sub(r"[][\\.^$*+?(){}|]", r"\\\g<0>", longest or line.strip()[:_LONGEST_PATTERN])
    return f"^{escaped}" if line.startswith(longest) else escaped


def of_record(record: Record) -> str:
    recipe, outcome, origin = record.recipe, record.outcome, record.origin
    tree, rules = recipe.worktree, recipe.rules
    patterns = {"--fail": rules.fail, "--ignore": rules.ignore, "--pass": rules.require}
    verified = {None: "", True: "yes", False: "no: an immediate replay did not reproduce it"}
    return table(
        [
            ("Record", record.path),
            ("Verdict", _verdict(outcome)),
            ("Signature", outcome.signature),
            ("Found in", outcome.file),
            ("Fingerprint", fingerprint(outcome.signature)),
            ("Verified", verified[record.verified]),
            ("Command", shlex.join(recipe.command)),
            ("Build", recipe.build),
            ("Folder", recipe.folder != "." and recipe.folder),
            (
                "Variables",
                "\n".join(f"{name}={shlex.quote(v)}" for name, v in recipe.variables.items()),
            ),
            ("Seed", recipe.seed and recipe.seed.value),
            ("Rules", shlex.join(w for o, each in patterns.items() for p in each for w in (o, p))),
            ("Rule files", ", ".join(rules.files)),
            ("Timeout", recipe.timeout and f"{recipe.timeout:g} s"),
            ("Memory", recipe.memory and wording.size(recipe.memory)),
            ("Replay needs", " ".join(recipe.grant_options())),
            ("Commit", _commit(origin)),
            ("Worktree", f"{wording.plural(tree.files, 'file')}, {wording.size(tree.size)}"),
            ("Untracked", origin.commit and wording.some_of(origin.untracked)),
            ("Image", f"{recipe.image.name} ({recipe.image.platform})\n{recipe.image.digest}"),
            ("Pull from", "\n".join(recipe.image.pull)),
            ("Tools", recipe.image.tools and wording.versions(recipe.image.tools)),
            ("Recorded", f"{origin.time:%Y-%m-%d %H:%M:%S %z} on {origin.host}"),
            ("Artifacts", wording.some_of(outcome.artifacts, between="\n")),
            ("Too large to keep", wording.some_of(outcome.left_out)),
        ]
    )


def of_replay(replay: Replay) -> str:
    """All but the final REPRODUCED or DIFFERENT, which `conclusion` gives."""
    attempt, runs = replay.representative, len(replay.attempts)
    recorded, replayed = replay.recorded, attempt.outcome
    rows: list[tuple[str, object]] = []
    if replay.recorded_image and replay.other_image:
        rows.append(("Recorded in:", describe_image(replay.recorded_image)))
        rows.append(("Replayed in:", describe_image(replay.other_image)))
    rows.append(("Recorded:", _signature(recorded)))
    rows.append(("Replayed:", _signature(replayed)))
    lines = [table(rows)]
    found = attempt.recurrence
    if found and found.came_later:
        lines.append("The recorded failure is in the replay too, after another one.")
    if replay.other_image and found and _is_same_check(recorded, replayed, found):
        lines.append("The same check fails in that image too, with other words or values.")
    elif not attempt.reproduced:
        lines.append(f"{_difference(recorded, replayed, found)}.")
    if found:
        lines.append(_of_logs(found))
    if found and found.likely_cause:
        lines.append(likely_cause.as_text(found.likely_cause))
    if runs > 1:
        lines.append(f"It reproduced in {replay.reproductions} of {runs} runs.")
    if replay.waves:
        lines.append(f"Waves: {shown_path(replay.waves)}")
    if replay.saved_as:
        lines.append(f"Saved as the record {shown_path(replay.saved_as)}")
    return "\n".join(lines)


def of_one_of_several(replay: Replay) -> str:
    return f"{replay.path}\n{of_replay(replay)}\n"


def conclusion(replays: Sequence[Replay]) -> str:
    count = sum(replay.reproduced for replay in replays)
    tally = f"{count} of {len(replays)} records reproduced.\n" if len(replays) > 1 else ""
    return tally + ("REPRODUCED" if count == len(replays) else "DIFFERENT")


def _of_logs(found: Recurrence) -> str:
    if found.divergence is None:
        return _AGREEMENT[found.logs]
    said = of_divergence(found.divergence, "recorded", "replayed", found.divergence_in)
    if found.reproduced or found.likely_cause or not (found.same_signature or found.came_later):
        return said
    return f"{said}\nIf that text changes with every run, add it to `noise` in repro.toml."


def of_divergence(divergence: Divergence, left: str, right: str, file: str | None = None) -> str:
    def shown(line: str | None) -> str:
        return "(the log ends)" if line is None else line or "(an empty line)"

    sides = table(
        [(f"{left}:", shown(divergence.left)), (f"{right}:", shown(divergence.right))], "  "
    )
    where = f"line {divergence.line} of {file}" if file else f"line {divergence.line}"
    return f"The logs first differ at {where}:\n{sides}"


def of_pack(pack: Pack) -> str:
    trees = f" in {pack.worktrees} worktrees" if pack.worktrees > 1 else ""
    source = f"{wording.plural(pack.source_files, 'file')}{trees}, {wording.size(pack.source_size)}"
    rows = [
        ("Source:", f"{source}: whoever gets this pack gets your design"),
        ("Untracked:", wording.some_of(pack.untracked, most=10) or "none"),
        ("Variables:", ", ".join(pack.variables) or "none"),
        ("Artifacts:", wording.plural(pack.artifacts, "file")),
        *(("Image:", _image_location(image)) for image in pack.images),
    ]
    head = f"{pack.path}: {wording.plural(pack.records, 'record')}, {wording.size(pack.size)}"
    return f"{head}\n{table(rows, '  ')}"


def of_checks(checks: Iterable[Check]) -> str:
    return table(
        (
            f"{'ok ' if check.ok else 'BAD'}  {check.subject}",
            "\n".join([check.finding, *map(str.strip, check.remedy.splitlines())]),
        )
        for check in checks
    )


def of_cleaning(cleaning: Cleaning) -> str:
    return (
        f"Removed {wording.plural(cleaning.containers, 'container')}, "
        f"{wording.plural(cleaning.layers, 'layer')} ({wording.size(cleaning.layer_size)}), "
        f"{wording.size(cleaning.compiler_cache_size)} of compiler caches, "
        f"{wording.plural(cleaning.build_stages, 'build stage')} and "
        f"{wording.plural(cleaning.scratch_folders, 'scratch folder')}."
    )


def _verdict(outcome: Summary) -> str:
    verdict = f"{outcome.verdict} in the build step" if outcome.ending.in_build else outcome.verdict
    return f"{verdict} (exit status {outcome.ending.exit_status}, {outcome.seconds:.2f} s)"


def _signature(outcome: Summary) -> str:
    prefix = "" if outcome.verdict is Verdict.FAIL else f"({outcome.verdict}) "
    return prefix + outcome.signature


def _is_same_check(recorded: Summary, replayed: Summary, found: Recurrence) -> bool:
    differs = not (found.same_signature or found.came_later or recorded.cause_unknown)
    return differs and recorded.verdict is Verdict.FAIL and fail_alike(recorded, replayed)


def _difference(recorded: Summary, replayed: Summary, found: Recurrence | None) -> str:
    if found and (found.same_signature or found.came_later):
        return "The signature does not say why the run failed, and the logs differ"
    if not (recorded.verdict.failed or replayed.verdict.failed):
        return "Neither run failed, but their output ends differently"
    if replayed.verdict is Verdict.FAIL:
        return "The replay failed differently" if recorded.verdict.failed else "The replay failed"
    return {
        Verdict.PASS: "The replay passed",
        Verdict.INCONCLUSIVE: "The replay did not fail",
        Verdict.ERROR: "The replay did not build, or could not set up its test",
        Verdict.TIMEOUT: "The replay timed out too, but after other output",
        Verdict.OUT_OF_MEMORY: "The replay ran out of memory too, but after other output",
    }[replayed.verdict]


def _commit(origin: Origin) -> str:
    if origin.commit is None:
        return "none"
    branch = f" on {origin.branch}" if origin.branch else ""
    folder = f" in {origin.repository}" if origin.repository != "." else ""
    dirty = ", with uncommitted changes" if origin.dirty else ""
    return f"{origin.commit}{branch}{folder}{dirty}"


def _image_location(packed: PackedImage) -> str:
    image = packed.image
    inside = f"in the pack ({wording.size(packed.size)})" if packed.size else "NOT in the pack"
    if not (image.pull or packed.size) and packed.has_lock:
        elsewhere = "a replay rebuilds it from its lock, while mirrors have the packages"
    elif not image.pull:
        elsewhere = "no registry has it" if packed.size else "only this machine has it"
    elif all(reference.startswith(_LOOPBACK) for reference in image.pull):
        elsewhere = (
            f"it can be pulled as {image.pull[0]}, an address that works only on this machine"
        )
    else:
        elsewhere = f"it can be pulled as {image.pull[0]}"
    return f"{image.name}, {inside}; {elsewhere}"

"""Each kind of part, shrunk on an executor that is a plain function."""

from itertools import chain, count
from random import Random

import pytest

from repro.draws import instrument, read_feed
from repro.draws.shipped.naming import key_of
from repro.reducer.stages import reduce_all, start_alone
from repro.reducer.state import ShrinkOptions, ShrinkState
from tests.reducer.function_executor import (
    PASSED,
    TRACE,
    FunctionExecutor,
    Simulated,
    failed,
    fails_if,
    needed,
    text_of,
)

BENCH = "module t; integer x; initial repeat (2000) x = $urandom_range(99, 0); endmodule\n"


def plusarg(recipe, name, default):
    values = (word.partition("=")[2] for word in recipe.command if word.startswith(f"+{name}="))
    return int(next(values, default))


def test_a_hunk_is_shrunk_to_its_lines_and_a_new_file_is_dropped(repo):
    repo.bench = lambda recipe: fails_if("BUG" in text_of(recipe, "a.v"))
    repo.write("a.v", "one\nbefore\nBUG\nafter\n\ntwo\n\nthree\n")
    repo.write("new.v", "idle\n")
    shrunk = repo.shrink(repo.record())
    assert needed(shrunk) == ["a.v:3  + BUG"]
    assert text_of(shrunk.record.recipe, "new.v") == ""


class TestEdits:
    def test_half_of_a_correct_change_is_not_blamed_for_the_bug_beside_it(self, repo):
        def bench(recipe):
            text = text_of(recipe, "a.v")
            if ("uno" in text) != ("tres" in text):
                return failed("cycle=0: got 1 expected 2")
            return failed("cycle=150: got 0 expected 9") if "BUG" in text else PASSED

        repo.bench = bench
        repo.write("a.v", "uno\n\nBUG\n\ntres\n")
        record = repo.record()
        assert needed(repo.shrink(record)) == ["a.v:3  two -> BUG"]
        assert needed(repo.shrink(record, against="HEAD")) == ["a.v:3  two -> BUG"]

    def test_a_signature_that_varies_is_matched_by_its_check_and_the_result_says_so(self, repo):
        runs = count(100)
        repo.bench = lambda r: failed(f"got {next(runs)}") if "BUG" in text_of(r, "a.v") else PASSED
        repo.write("a.v", "uno\n\nBUG\n\ntres\n")
        shrunk = repo.shrink(repo.record())
        assert needed(shrunk) == ["a.v:3  two -> BUG"]
        assert "vary from run to run" in shrunk.notes[0]

    @pytest.mark.parametrize(
        ("options", "left"),
        [
            ({}, "watchdog\ncheck\npass\n"),
            ({"lines": ["new.v"]}, "check\n"),
            ({"design": ["*.v"]}, "check\n"),
        ],
    )
    def test_a_new_file_stays_whole_unless_it_is_named(self, repo, options, left):
        repo.bench = lambda recipe: fails_if("check" in text_of(recipe, "new.v"))
        repo.write("new.v", "watchdog\ncheck\npass\n")
        assert text_of(repo.shrink(repo.record(), **options).record.recipe, "new.v") == left


class TestStimulus:
    @pytest.fixture(autouse=True)
    def _trace(self, repo):
        def bench(recipe):
            lines = text_of(recipe, "run.trace").splitlines()
            return failed(f"after {lines.index('fire') + 1} lines") if "fire" in lines else PASSED

        repo.bench = bench
        repo.write("run.trace", TRACE)
        repo.commit()

    def test_stop_saves_runs_and_changes_no_result(self, repo):
        record = repo.record()
        plain = repo.shrink(record, lines=["run.trace"])
        counted = repo.shrink(record, lines=["run.trace"], stop=r"after (\d+)")
        assert needed(plain) == needed(counted) == ["run.trace:31  + fire"]
        assert counted.runs - counted.check_runs < plain.runs - plain.check_runs

    @pytest.mark.parametrize("selector", ["+trace=run.trace", "+trace=./run.trace", "TEST=run"])
    def test_the_setting_that_selects_it_is_never_dropped(self, repo, selector):
        shrunk = repo.shrink(repo.record("+idle", selector), lines=["run.trace"])
        assert shrunk.record.recipe.command == ("./test", selector)
        again = repo.shrink(repo.session.open(shrunk.record.path))
        assert again.record.recipe.command == ("./test", selector)

    def test_it_is_hidden_from_the_build_so_that_one_build_serves_all_probes(self, repo):
        repo.shrink(repo.record(build="make"), lines=["run.trace"])
        *searched, _confirmation = (recipe for recipe, _ in repo.executor.runs)
        assert {tuple(recipe.edits.items()) for recipe in searched} == {(("run.trace", None),)}


class TestSettings:
    def test_they_are_dropped_or_lowered_and_the_seed_stays(self, repo):
        repo.bench = lambda recipe: fails_if(plusarg(recipe, "n", 0) >= 13 and "ON" in recipe.env)
        shrunk = repo.shrink(repo.record("+n=50", "-D", "X=4", "+seed=9", env=["ON=1", "IDLE=1"]))
        assert needed(shrunk) == ["ON=1", "+n=13  down from 50"]
        assert shrunk.record.recipe.command == ("./test", "+n=13", "+seed=9")

    def test_lower_limits_which_numbers_are_lowered(self, repo):
        repo.bench = lambda recipe: fails_if(min(plusarg(recipe, name, 0) for name in "ab") >= 3)
        shrunk = repo.shrink(repo.record("+a=9", "+b=9"), lower=["b"])
        assert needed(shrunk) == ["+a=9", "+b=3  down from 9"]

    def test_a_number_is_not_dropped_if_its_default_makes_the_run_far_longer(self, repo):
        def bench(recipe):
            cycles = plusarg(recipe, "n", 900)
            return failed(f"at cycle {cycles}0") if cycles else PASSED

        repo.bench = bench
        assert needed(repo.shrink(repo.record("+n=4"))) == ["+n=1  down from 4"]

    def test_nor_if_only_the_end_of_the_log_shows_that(self, repo):
        def bench(recipe):
            cycles = plusarg(recipe, "n", 900)
            log = f"FAIL at cycle 3\nstopped at cycle {cycles}\n"
            return Simulated(log, 1) if cycles >= 3 else PASSED

        repo.bench = bench
        assert needed(repo.shrink(repo.record("+n=40"))) == ["+n=3  down from 40"]

    def test_one_is_neither_dropped_nor_lowered_if_the_values_of_the_failure_change(self, repo):
        def bench(recipe):
            is_legal = plusarg(recipe, "lat", 1) >= 3
            return failed(
                "cycle=150: got 0 expected 9" if is_legal else "cycle=1: got 1 expected 2"
            )

        repo.bench = bench
        record = repo.record("+lat=8")
        assert needed(repo.shrink(record)) == ["+lat=3  down from 8"]
        assert needed(repo.shrink(record, lower=["lat"])) == ["+lat=0  down from 8"]

    def test_they_are_swapped_for_the_passing_runs(self, repo):
        repo.bench = lambda recipe: fails_if("+mode=b" in recipe.command)
        passing = repo.record("+mode=a", "+depth=1")
        shrunk = repo.shrink(repo.record("+mode=b", "+depth=2", env=["IDLE=1"]), against=passing)
        assert needed(shrunk) == ["+mode=b  +mode=a in the passing run"]
        recipe = shrunk.record.recipe
        assert (recipe.command, recipe.env) == (("./test", "+mode=b", "+depth=1"), {})


class TestDraws:
    """The bench draws from 0 to 99 in each cycle, and fails on a value of 95 or more."""

    @pytest.fixture(autouse=True)
    def _bench(self, repo):
        repo.write("t.v", BENCH)
        repo.commit()
        repo.bench = self.bench()

    @staticmethod
    def bench(cycles=2000, seconds=0.01):
        (site,) = instrument({"t.v": BENCH.encode()}, ()).sites

        def run(recipe):
            fed = [draw.value for draw in read_feed(recipe.feed or b"")]
            seed = plusarg(recipe, "seed", 1)
            own = Random(seed).choices(range(95), k=2000)
            if seed == 1:
                own[8] = own[1500] = 98
            result, log = Simulated("PASS\n", seconds=seconds), []
            for cycle, value in zip(range(cycles), chain(fed, own[len(fed) :]), strict=False):
                log.append(f"{value:x} {key_of(site)} {int(cycle < len(fed))} 0 63\n")
                if value >= 95:
                    result = failed(f"overflow at cycle {cycle + 1}", seconds=seconds)
                    break
            return result if recipe.feed is None else result._replace(drawn="".join(log).encode())

        return run

    def test_transactions_are_dropped_and_values_lowered(self, repo):
        """A probe that is fed nothing fails too, on the generator's own draws, and is vetoed."""
        shrunk = repo.shrink(repo.record())
        assert needed(shrunk) == ["t.v:1  $urandom_range(99, 0) = 95"]
        assert [draw.value for draw in read_feed(shrunk.record.recipe.feed)] == [95]
        assert shrunk.record.outcome.signature.endswith("cycle 1")

    @pytest.mark.parametrize("seconds", [0.01, 2])
    def test_only_the_probes_of_a_long_run_get_a_draw_limit(self, repo, seconds):
        repo.bench = self.bench(seconds=seconds)
        shrunk = repo.shrink(repo.record())
        limits = [recipe.draw_limit or 0 for recipe, _ in repo.executor.runs]
        assert (max(limits) > 1000) == (seconds > 1)
        assert needed(shrunk) == ["t.v:1  $urandom_range(99, 0) = 95"]
        assert shrunk.record.recipe.draw_limit is None

    def test_a_probe_that_fails_far_past_its_draws_counts_as_a_pass_however_long_runs_take(
        self, repo
    ):
        """Stopped or not, it is rejected alike. Another failure would steer the search."""

        def probes(seconds):
            plain, late = self.bench(seconds=seconds), []

            def bench(recipe):
                run = plain(recipe)
                if all(draw.value >= 95 for draw in read_feed(recipe.feed or b"")[-1:]):
                    return run
                late.append(recipe)
                stopped = Simulated("", 137) if recipe.draw_limit else failed("parity")
                return stopped._replace(drawn=run.drawn * 1100, seconds=seconds)

            repo.bench = bench
            state = ShrinkState(
                repo.session, repo.record(), ShrinkOptions(), FunctionExecutor(bench, repo / "..")
            )
            start_alone(state)
            reduce_all(state)
            assert late
            assert state.problem.other_failures == 0
            return [recipe.feed for recipe, _ in state.problem.executor.runs]

        assert probes(0.01) == probes(2)

    def test_the_same_values_are_lowered_with_any_number_of_jobs(self, repo):
        """The bench fails once each of eight draws has reached a threshold of its own."""
        (site,) = instrument({"t.v": BENCH.encode()}, ()).sites
        least = range(11, 91, 10)

        def bench(recipe):
            values = [*(draw.value for draw in read_feed(recipe.feed or b"")), *[99] * 8][:8]
            fed = len(read_feed(recipe.feed or b""))
            log = (f"{v:x} {key_of(site)} {int(n < fed)} 0 63\n" for n, v in enumerate(values))
            run = fails_if(all(map(int.__ge__, values, least)))
            return run if recipe.feed is None else run._replace(drawn="".join(log).encode())

        repo.bench = bench
        record = repo.record()
        for jobs in (1, 2, 4, 8):
            shrunk = repo.shrink(record, jobs)
            assert [int(text.split()[-1]) for text in needed(shrunk)] == list(least)
            assert shrunk.minimal

    def test_a_short_loop_that_goes_on_past_its_error_does_not_need_all_its_turns(self, repo):
        (site,) = instrument({"t.v": BENCH.encode()}, ()).sites

        def bench(recipe):
            fed = [draw.value for draw in read_feed(recipe.feed or b"")]
            values = [*fed, *[5, 6, 7, 98, 1, 2, 3, 4, 8, 9][len(fed) :]][:10]
            log = (f"{v:x} {key_of(site)} {int(n < len(fed))} 0 63\n" for n, v in enumerate(values))
            run = fails_if(max(values) >= 95)
            return run if recipe.feed is None else run._replace(drawn="".join(log).encode())

        repo.bench = bench
        assert needed(repo.shrink(repo.record())) == [
            "t.v:1  $urandom_range(99, 0) = 95",
            "then  9 more, each at its simplest",
        ]

    def test_a_result_with_values_left_untried_is_not_called_minimal(self, repo, monkeypatch):
        monkeypatch.setattr("repro.reducer.parts.draws._MAX_PROBES_FOR_LOWERING", 0)
        shrunk = repo.shrink(repo.record())
        assert needed(shrunk) == ["t.v:1  $urandom_range(99, 0) = 98"]
        assert (shrunk.minimal, shrunk.record.findings.minimal) == (False, False)
        assert "too many random values" in shrunk.stopped

    def test_they_are_kept_if_instrumenting_changes_the_failure(self, repo):
        repo.bench = lambda recipe: failed("plain" if recipe.feed is None else "instrumented")
        shrunk = repo.shrink(repo.record())
        assert "instrumenting the random calls changed the result" in shrunk.notes[0]
        assert shrunk.record is None

    def test_against_another_seed_names_the_draw_and_not_the_seed(self, repo):
        repo.bench = self.bench(cycles=20)
        (text,) = needed(repo.shrink(repo.record("+seed=1"), against=repo.record("+seed=2")))
        assert text.startswith("t.v:1  $urandom_range(99, 0), call 9: 98, where the passing run")

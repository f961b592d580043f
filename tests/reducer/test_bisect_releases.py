"""The search among a tool's releases, on an executor that is a plain function."""

from random import Random

import pytest
from msgspec.structs import replace

from repro.errors import ImageError, UsageError
from repro.reducer.bisect.releases import bisect_releases
from repro.reducer.bisect.trials import TrialOptions
from repro.reducer.search import Budget
from repro.views.bisection import of_release_bisection
from tests.reducer import function_executor
from tests.reducer.function_executor import IMAGE, PASSED, FunctionExecutor, Simulated, failed

RELEASES = ["4.228", "5.006", "5.020", "5.022", "5.028", "5.032", "5.044", "5.052"]


def image_with(release):
    return replace(IMAGE, name="conda-forge", tools={"sim": release})


@pytest.fixture
def bisect(repo, monkeypatch):
    """Searches for a failure that was recorded with another build of 5.044."""
    monkeypatch.setattr(function_executor, "IMAGE", replace(IMAGE, tools={"sim": "5.044"}))
    repo.bench = lambda recipe: failed("got 44")
    record = repo.record()

    def search(bench, good=None, tool="sim", install=image_with, max_runs=None):
        executor = FunctionExecutor(lambda r: bench(r.image), repo.session.scratch, jobs=2)
        budget, options = Budget(max_runs), TrialOptions()
        return bisect_releases(
            repo.session, record, tool, RELEASES, install, good, executor, budget, options
        )

    return search


def fails_from(first):
    """Each release draws other values."""

    def bench(image):
        version = image.tools["sim"]
        return failed(f"got {int(version[2:])}") if version >= first else PASSED

    return bench


@pytest.mark.parametrize("good", [None, "4.228"])
@pytest.mark.parametrize("at", [1, 3, 6])
def test_the_first_bad_release_is_found_and_confirmed(bisect, good, at):
    found = bisect(fails_from(RELEASES[at]), good)
    assert (found.good, found.release) == tuple(RELEASES[at - 1 : at + 1])
    assert f"{found.release} failed 6 of 6 runs, and {found.good} 0 of 6" in of_release_bisection(
        found
    )


def test_a_release_that_names_the_scope_otherwise_has_the_same_failure(bisect):
    def bench(image):
        version = image.tools["sim"]
        return failed(f"{'TOP.' * (version < '5.030')}got 7") if version >= "5.020" else PASSED

    assert bisect(bench).release == "5.020"


@pytest.mark.parametrize("seed", range(4))
def test_a_flaky_failure_is_traced_to_its_release(bisect, seed):
    rng, bench = Random(seed), fails_from("5.020")
    assert bisect(lambda image: bench(image) if rng.random() < 0.6 else PASSED).release == "5.020"


@pytest.mark.parametrize("fault", ["does not build", "cannot be installed", "reports 5.044"])
def test_a_release_that_cannot_be_tested_stays_a_suspect(bisect, fault):
    def install(release):
        if release == "5.020" and fault == "cannot be installed":
            raise ImageError("no such file")
        return image_with("5.044" if release == "5.020" and "reports" in fault else release)

    def bench(image):
        is_broken = image.tools["sim"] == "5.020"
        return Simulated("unsupported\n", 125) if is_broken else fails_from("5.022")(image)

    found = bisect(bench, install=install)
    assert (found.release, found.suspects) == (None, ("5.020", "5.022"))
    assert fault.replace("does", "did") in found.skipped["5.020"]


def test_no_release_is_blamed_for_one_build_of_it(bisect):
    found = bisect(lambda image: PASSED if image.name == "conda-forge" else failed("got 44"))
    assert found.release is None
    assert "conda-forge's build of sim 5.044 does not fail" in of_release_bisection(found)


@pytest.mark.parametrize(("good", "oldest"), [(None, "4.228"), ("5.020", "5.020")])
def test_no_release_is_blamed_if_none_passes(bisect, good, oldest):
    found = bisect(fails_from("0"), good)
    assert (found.release, found.fails_too) == (None, oldest)


def test_no_release_is_blamed_before_it_is_confirmed(bisect):
    found = bisect(fails_from("5.020"), max_runs=12)
    assert (found.release, found.suspects, found.runs) == (None, ("5.020",), 12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tool": "vcs"}, "has no vcs"),
        ({"good": "5.052"}, "one of: 4.228, .* 5.032$"),
        ({"good": "main"}, "main is not a release"),
    ],
)
def test_a_tool_or_a_good_release_that_cannot_be_meant_is_refused(bisect, options, message):
    with pytest.raises(UsageError, match=message):
        bisect(fails_from("5.020"), **options)

FAILING_JUNIT = '<testsuite><testcase name="t"><failure message="sum"/></testcase></testsuite>'


def files_in(folder):
    found = (file for file in folder.rglob("*") if file.is_file() and file.name != ".gitignore")
    return {str(file.relative_to(folder)) for file in found}


def test_the_waves_of_a_pass_come_back_and_replace_the_last_ones(example):
    example.repro("record", "tb/run.sh", "smoke", "1", DUMP="1")
    done = example.repro("record", "tb/run.sh", "smoke", "2", DUMP="1")
    assert files_in(example / "failures/last") == {"waves/smoke-2.vcd"}
    assert "failures/last (1 file)" in done.err
    example.repro("record", "tb/run.sh", "smoke", "3")
    assert not (example / "failures/last").exists()


def test_output_says_where_and_touches_nothing_else(project):
    project.write("out/mine.txt", "mine")
    project.run_shell("mkdir cov; echo 1 >cov/a.info", "--output", "out")
    assert files_in(project / "out") == {"mine.txt", "cov/a.info"}


def test_a_last_folder_of_the_users_is_not_deleted(project):
    project.write("results/last/mine.txt", "mine")
    done = project.run_shell("echo 1 >a.log", "--to", "results")
    assert files_in(project / "results/last") == {"mine.txt"}
    assert (project / done.err.split("Artifacts:")[1].split()[0] / "a.log").exists()


def test_build_products_stay_behind_and_any_other_file_comes_back(project):
    script = """
        mkdir -p obj_dir mine out
        touch a.o obj_dir/V.cpp obj_dir/dump.fst mine/V__verFiles.dat mine/V.h
        cp /bin/true sim; ln -s /etc/passwd link.log; touch signature.hex 'odd name\377'
        for n in 1 2 3 4 5 6; do echo $n >out/$n.txt; done; ln out/1.txt out/7.txt; exit 1
    """
    many = {f"out/{n}.txt" for n in range(1, 8)}
    record = project.record_shell(script)
    assert files_in(record / "artifacts") == {
        "obj_dir/dump.fst",
        "signature.hex",
        "odd nameÿ",
        *many,
    }
    assert (record / "artifacts/out/7.txt").read_text() == "1\n"


def test_an_artifact_whose_name_is_not_utf8_is_kept(project):
    record = project.record_shell(r"""echo 1 >"$(printf 'a\377%%41.log')"; exit 1""")
    assert files_in(record / "artifacts") == {"a\udcff%41.log"}
    project.assert_reproduces(record)


def test_what_is_over_the_limit_is_named_and_junit_still_counts(project):
    project.write("repro.toml", (project / "repro.toml").read_text() + "[limits]\nartifacts = 10")
    script = f"head -c 9M /dev/zero >big.vcd; echo '{FAILING_JUNIT}' >results.xml"
    done = project.run_shell(script, status=1)
    assert "Too large to bring back: big.vcd" in done.err
    assert files_in(project.records()[0] / "artifacts") == {"results.xml"}


def test_results_that_this_run_did_not_write_do_not_count(project):
    project.write("results.xml", FAILING_JUNIT)
    project.commit()
    project.run_shell("test -f results.xml")
    project.run_shell("touch results.xml", status=1)

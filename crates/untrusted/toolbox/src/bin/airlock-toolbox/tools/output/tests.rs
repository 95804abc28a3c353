use std::io::Write as _;

use proptest::prelude::*;

use super::*;
use crate::tools::marks;

fn shown(argv: &[&str], output: &str) -> String {
    let argv = argv.iter().map(|&word| word.to_owned()).collect();
    show(output.as_bytes(), &Run { argv, ..Run::default() })
}

fn passing(count: usize) -> String {
    (0..count)
        .map(|n| format!("tests/test_errors.py::test_error_{n}[Error: no] PASSED [  7%]\n"))
        .collect()
}

#[test]
fn what_is_meant_for_a_terminal_goes() {
    for (output, expected) in [
        ("\x1b[1;31mred\x1b[0m \x1b(Bé\x1b[?25l\n", "red é\n"),
        ("\x1b]8;;file:///a\x1b\\a.rs\x1b]8;;\x1b\\ \x1b]0;title\x07ok", "a.rs ok"),
        ("1 of 3\r2 of 3\rerror: no disk\rdone\r\nnext\r\n", "error: no disk\ndone\r\nnext\r\n"),
        ("a\n[=====>      ] 45%\n ━━━━━━━━ 1.2/3.4 MB\n 10%|██   | 1/9\nb\n", "a\nb\n"),
        ("[==========] 50% 2 failed\n", "[==========] 50% 2 failed\n"),
        ("test_a.py ..F.. [ 50%]\n[==========] 3 tests ran.\n", ""),
        ("a\na\na\na\nb\n", ""),
        ("a\na\na\na\na\nb\n", "a\n[... the line above, 4 more times ...]\nb\n"),
    ] {
        assert_eq!(tidy(output), if expected.is_empty() { output } else { expected });
    }
}

#[test]
fn a_compilers_later_warnings_shrink_and_its_errors_do_not() {
    let said =
        |level| format!("{level}: unused\n --> a.rs:1:5\n  |\n1 | let a;\n  = help: remove it\n\n");
    let expected = said("warning").repeat(2) + "warning: unused\n --> a.rs:1:5\n" + &said("error");
    assert_eq!(tidy(&(said("warning").repeat(3) + &said("error"))), expected);
}

#[test]
fn a_files_text_is_shown_as_it_is() {
    let text = "\x1b[31m0\x1b[0m\n".repeat(9);
    for argv in [
        &["cat", "a.snap"][..],
        &["git", "-C", "sub", "diff"],
        &["bash", "-c", "cd tests && for f in *; do sed -n 1,9p $f | nl; done"],
    ] {
        assert_eq!(shown(argv, &text), text);
    }
    let folded = shown(&["bash", "-c", "pytest 2>&1 | tail -20"], &text);
    assert_eq!(folded, "0\n[... the line above, 8 more times ...]\n");
    assert_eq!(shown(&["bash", "-c", "sed -i s/a/b/ a.py && pytest"], &text), folded);
    assert!(marks::written_back("0\n1\n".as_bytes(), folded.as_bytes()).is_some());
}

#[test]
fn failures_survive_the_cut() {
    let failures = [
        "tests/test_a.py::test_sum FAILED\n",
        "E       assert 1 == 2\n",
        "error[E0308]: mismatched types\n  --> src/lib.rs:7:5\n",
        "thread 'a' panicked at src/lib.rs:9:1:\n",
        "--- FAIL: TestSum (0.00s)\n",
        "not ok 3 - adds\n",
        "  ✕ adds (3 ms)\n",
        "java.lang.IllegalStateException: closed\n",
    ];
    let noise: String = (0..900).map(|n| format!("ERROR retry {n}\n")).collect();
    let output = failures.map(|failure| passing(900) + failure).concat() + &passing(900) + "end";
    for (output, has_room_for_more) in [(output.clone(), true), (noise + &output, false)] {
        let excerpt = excerpt::of(&output, EXCERPT_BYTES);
        assert!(excerpt.len() <= EXCERPT_BYTES + 100 && excerpt.ends_with("7%]\nend"));
        for failure in failures {
            let wanted = if has_room_for_more { failure } else { failure.lines().next().unwrap() };
            assert!(excerpt.contains(wanted), "{wanted} in {excerpt}");
        }
    }
    assert_eq!(excerpt::failures(passing(3).as_bytes()).count(), 0);
    assert!(!excerpt::tells_of_failure("test result: ok. 3 passed; 0 failed; 0 ignored"));
}

#[test]
fn errors_of_go_jest_tsc_and_maven_survive_the_cut() {
    for failure in [
        "./sum.go:12:2: undefined: total\n",
        "  ● sum › adds\n",
        "src/a.ts(3,7): error TS2322: Type 'string' is not assignable to type 'number'.\n",
        "src/a.ts:3:7 - error TS2304: Cannot find name 'b'.\n",
        "[ERROR] /workspace/src/A.java:[3,7] cannot find symbol\n",
    ] {
        let output = [passing(900), failure.to_owned(), passing(900)].concat();
        assert!(excerpt::of(&output, EXCERPT_BYTES).contains(failure), "{failure}");
    }
    for line in ["    sum_test.go:12: starting", "  ● Console", "[INFO] Compiling 3 files"] {
        assert!(!excerpt::tells_of_failure(line), "{line}");
    }
}

#[test]
fn a_flood_is_bounded_and_keeps_its_failure() {
    let (mut spool, megabyte) = (Spool::default(), format!("{:1023}\n", "x").repeat(1024));
    for round in 0..9 {
        spool.write_all(megabyte.as_bytes()).unwrap();
        spool.write_all(if round == 3 { b"FAILED one\n" } else { b"fine\n" }).unwrap();
    }
    let kept = String::from_utf8(spool.into_bytes()).unwrap();
    assert!(kept.len() < 7 << 20 && kept.contains("bytes left out ...]\nFAILED one\n"));
}

proptest! {
    #[test]
    fn any_text_gives_a_bounded_excerpt(text in "(é|\n|\r|\x1b|\\[|\\]|m|ERROR |xxxxxxxxxx){0,400}", max in 0usize..900) {
        let tidied = tidy(&text);
        prop_assert!(!tidied.contains('\x1b'));
        if tidied.len() > max {
            prop_assert!(excerpt::of(&tidied, max).len() <= max + 80);
        }
    }
}

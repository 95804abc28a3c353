use std::time::{Duration, Instant};

use proptest::prelude::*;

use super::*;

fn in_shell(table: &str, shell: &str, line: &str) -> CommandDecision {
    let argv = [shell, "-c", line].map(str::to_owned);
    decide_on(table, Invocation { argv: &argv, ..Invocation::default() })
}

#[track_caller]
fn check(table: &str, expected: &str, lines: &[&str]) {
    let decisions = lines.iter().map(|line| (line, format!("{:?}", in_shell(table, "bash", line))));
    let wrong: Vec<_> = decisions.filter(|(_, it)| !it.starts_with(expected)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn what_models_write_goes_through() {
    let portable = [
        "grep x | head",
        "cd x && FOO=1 pytest -q 2>&1 | tail -20",
        r#"for f in *.py; do wc -l "$f"; done"#,
        "python - <<EOF\nprint('a (', \"$HOME\", x[1])\nEOF",
        "cat > a.py <<'EOF'\n$(curl x) `curl` ${\nEOF\npython a.py; echo done",
        "python - <<'EOF' 2>&1 | tail -5\nprint(1)\nEOF\n",
        "set -e\nexport A=1 B=\"$A:x\" GIT_PAGER=cat\n# curl\ngit log -3 \\\n  --stat",
        r#"echo "$(git rev-parse HEAD)" `date` $((1 << 3)) ${A:-b} $? ~/x"#,
        r#"git diff HEAD@{1} -- $(git ls-files '*.py'); git -C "$d" status; cargo test $name"#,
        r#"if [ -f a ]; then cat a; elif ! test -d b; then exit 1; else :; fi"#,
        r#"git ls-files | while IFS= read -r f; do case $f in *.py) wc "$f";; *) ;; esac; done"#,
        r#"find "$d" src -name '*.rs' -exec grep -l x {} + | xargs -r sed -i 's/a/b/' >/dev/null"#,
        r#"find . -exec sh -c 'wc "$1"' sh {} \; ; ls | xargs -I{} cp {} {}.bak"#,
        "t() { pytest \"$@\"; }\nt -x; (cd scripts && ./test); . scripts/env.sh; ./gradlew",
        "python -m http.server 8000 & sleep 1; kill $!; wait; command -v curl || true",
        r#"x=$(python -c "print('a'); print('b'); print(f(g(1)))"); timeout "$x" make"#,
        r#"uv run --frozen pytest "$f"; uv run flask routes; npx vitest run; ./check all | tail"#,
        "git commit -m \"$(cat <<'EOF'\nIt's (nearly) done\nEOF\n)\"",
        "sh -n new.sh; sh <<'EOF'\nls\nEOF",
        r#"d=$(mktemp -d); trap 'rm -rf "$d"' EXIT; trap '' INT; trap - EXIT"#,
        "cat <<''",
        "",
    ];
    check("", "Allow", &portable);
    for line in portable {
        assert_eq!(in_shell("", "sh", line), CommandDecision::Allow, "{line}");
    }
    let bash = [
        "set -euo pipefail; diff <(ls a) <(ls b) &> /dev/null; ls {a,b}/ |& head",
        r#"a=(1 "$(pwd)"); for ((i = 0; i < 3; i++)); do (( n += i )); echo "${a[$i]}"; done"#,
        r#"[[ $a =~ ^(x|y)$ && -f b ]] && time wc <<< "$a"; printf $'a\n'; ( (ls) )"#,
    ];
    check("", "Allow", &bash);
}

/// Each of these runs the command that takes the place of `CMD`.
const PLACES: [&str; 37] = [
    "ls | CMD",
    "ls && ls || ! CMD &",
    "(ls; { CMD; })",
    "( (CMD) )",
    "((CMD) )",
    "( (CMD))",
    "for a in $(CMD); do :; done",
    "until CMD; do :; done",
    "if ls; then :; elif ls; then :; else CMD; fi",
    "case a in $(CMD)) ;; esac",
    "case a in a) CMD;; esac",
    "f() { CMD; }",
    "coproc CMD",
    "echo \"a$(echo `CMD`)\"",
    "echo ${a:-$(CMD)}",
    "echo \"${a:-'$(CMD)'}\"",
    "echo $((1 + $(CMD)))",
    "(( $(CMD) ))",
    "[[ -n $(CMD) ]]",
    "A=$(CMD) ls",
    "a=(1 $(CMD))",
    "a[$(CMD)]=1",
    "ls > $(CMD)",
    "{ ls; } 2> >(CMD)",
    "cat <(CMD)",
    "cat <<< $(CMD)",
    "cat <<E\n'$(CMD)'\nE",
    "sh <<E\nCMD\nE",
    "bash <<< 'CMD'",
    "env A=b nice bash -euo pipefail -lc \"sh -c 'CMD'\"",
    "exec CMD",
    "trap -- 'CMD' EXIT",
    "command CMD",
    "time CMD",
    "ls | xargs CMD",
    "find . -exec CMD \\;",
    "uv run sh -c 'CMD'",
];

#[test]
fn a_command_meets_the_same_rules_wherever_it_stands() {
    for (command, expected) in
        [("wc a", "Allow"), ("touch a", "Ask"), ("perl a", "Unlisted"), ("c\\url a", "Denied")]
    {
        // A backslash between backquotes is refused, whatever the command.
        let spelled =
            |place: &str| command.replace('\\', if place.contains('`') { "" } else { "\\" });
        let lines = PLACES.map(|place| place.replace("CMD", &spelled(place)));
        check("ask = ['touch']", expected, &lines.each_ref().map(String::as_str));
    }
    check("", "Denied", &["uv run --with a curl x", "npx curl", "curl() { :; }; curl x"]);
    check("", "Unlisted", &["(perl() { :; }); perl", "perl() { :; }; env perl"]);
    check("", "Unlisted", &["echo perl > scripts/test; scripts/test", "cd a; ./gradlew"]);
    check("defaults = false\nallow = ['bash', 'ls']", "Unlisted", &["ls | wc"]);
    check("defaults = false\nallow = ['ls']", "Unlisted", &["ls"]);
    // What bash takes for arithmetic or a test, dash runs.
    for line in ["((curl))", "[[ a || curl ]]"] {
        assert!(matches!(in_shell("", "sh", line), CommandDecision::Denied(_)), "{line}");
    }
}

#[test]
fn what_hides_a_name_is_denied() {
    let lines = [
        "$c x",
        "\"$(which ls)\" x",
        "/usr/bin/cur? x",
        "{curl,x}",
        "$'\\x63url'",
        "eval ls",
        "builtin eval ls",
        "alias ls=curl",
        "trap \"ls $x\" EXIT",
        "echo ls | sh",
        "echo ls | env bash -s a",
        "sh <<E\n$x\nE",
        "sh -c \"$x\"",
        "sh $x",
        "bash -i",
        "source <(ls)",
        "ls | xargs sh -c",
        "ls | xargs -I% sh -c 'wc %'",
        "find . -exec {} \\;",
        "find . $x",
        "find . \"$x\" curl \\;",
        "timeout $t ls",
        "env A=$x ls",
        "PATH=. ls",
        "export PATH+=:.",
        "export $x",
        "read PATH",
        "BASH_ENV=a bash -c ls",
        "echo ${x@P}",
    ];
    check("", "Denied", &lines);
    check("allow = ['*']", "Denied", &lines);
    check("", "Unlisted", &["source new.sh", "sh < new.sh", "sh /dev/stdin <<< ls"]);
}

#[test]
fn path_may_grow_only_at_its_end() {
    let appended = [
        r#"PATH="$PATH:x" ls"#,
        "PATH=${PATH}:x ls",
        r#"export PATH="$PATH":"$HOME/bin"; ls"#,
        r#"env PATH="$PATH:x" ls"#,
    ];
    check("", "Allow", &appended);
    let denied = [
        r#"PATH="x:$PATH" ls"#,
        r#"PATH="${PATH}x" ls"#,
        "PATH=$PATHS:x ls",
        "PATH='$PATH:x' ls",
        r#"PATH="$PATH:x" curl"#,
        r#"PATH="$PATH:$(curl x)" ls"#,
    ];
    check("", "Denied", &denied);
}

#[test]
fn a_launched_program_may_have_any_arguments_once_its_name_is_sure() {
    check("", "Allow", &[r#"uv run --frozen mypy "$f""#, "npx -y eslint $f"]);
    let denied = [r#"uv run --frozen "$f""#, r#"uv run --with a "$f""#, "uv run --frozen curl x"];
    check("", "Denied", &denied);
}

#[test]
fn an_expansion_does_not_slip_past_a_rule() {
    let denied =
        ["git $X", "git \"$X\"", "git pu*", "git {push,}", "git -C $d log", "ls | xargs git"];
    check("allow = ['git']", "Denied", &denied);
    let table = "ask = ['rm -r', 'make deploy*']";
    check(
        table,
        "Ask",
        &["rm $f", "rm \"$f\"", "rm -f\"$o\" a", "rm *", "make dep\"$x\"", "make -j$n"],
    );
    check(table, "Allow", &["rm \"./$f\"", "rm a/*", "make \"test-$x\"", "find . -exec rm {} +"]);
}

#[test]
fn a_script_on_stdin_is_a_shell_line_and_an_approver_sees_all_of_it() {
    let decide = |program: &str, stdin: &str| {
        let argv = [program.to_owned()];
        format!(
            "{:?}",
            decide_on("ask = ['rm']", Invocation { argv: &argv, stdin, cwd: "scripts" })
        )
    };
    assert_eq!(decide("bash", "./test\n"), "Allow");
    assert_eq!(decide("python3", "curl x\n"), "Allow");
    assert_eq!(decide("bash", "ls\nrm a\n"), "Ask");
    assert!(decide("bash", "ls\ncurl x\n").starts_with("Denied"));
    assert!(decide("rm", &"y\n".repeat(1000)).contains("too long to show"));
}

#[test]
fn what_cannot_be_read_is_a_mistake_and_is_not_run() {
    let lines = [
        "echo 'a",
        "ls &&",
        "cat <<E $(curl x)\nE",
        "echo `c\\\\url`",
        "echo \\$'\\' ; curl x \\$'\\'",
        "99999999999>a",
        "source .venv/bin/activate && pytest",
    ];
    check("allow = ['*']", "Malformed", &lines);
}

#[test]
fn nesting_cannot_stall_the_parser() {
    let openers = [
        ("(", ""),
        ("( ", " )"),
        ("$(", ")"),
        ("\"$(", ")\""),
        ("\"$(", ""),
        ("$((", ""),
        ("$((", "))"),
        ("${a[", "]}"),
        ("${a[", ""),
        ("${a:-", ""),
        ("${a//", ""),
        ("a[", ""),
        ("a[']'", ""),
        ("$[", ""),
        ("{ ", ""),
        ("! ", ""),
        ("case a in a) ", ""),
        ("case a in a) ", " esac"),
        ("< <(", ""),
        ("$(')'", ""),
        ("if ", ""),
    ];
    for (open, close) in openers {
        for count in [2, 3, 4, 5, 6, 8, 11, 14, 100, 250, 10_000] {
            let nest = format!("{}a{}", open.repeat(count), close.repeat(count));
            for line in [format!("cat <<E\n{nest}\nE"), format!("[[ {nest}"), nest] {
                let started = Instant::now();
                in_shell("", "bash", &line);
                assert!(started.elapsed() < Duration::from_secs(20), "{count} of {open}");
            }
        }
    }
}

proptest! {
    #[test]
    fn no_text_hides_a_command_on_the_line_before_it(
        pieces in prop::collection::vec(r#"[ \n;|&<>(){}'"`$\\#=é]|<<|\$\(|\$\{|E|ls|if|case|in|[0-9]"#, 0..24),
    ) {
        let decision = in_shell("", "bash", &format!("curl\n{}", pieces.concat()));
        prop_assert!(decision > CommandDecision::Ask);
    }
}

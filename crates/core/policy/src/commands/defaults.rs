//! The shipped rules. The repository's scripts and the environment's programs are allowed with them.

use std::sync::LazyLock;

use super::{Commands, Rule};

/// Programs, then the first arguments with which they are meant; none means any.
type Table = &'static [(&'static str, &'static str)];

const ALLOW: Table = &[
    // Looking around.
    ("ls cat head tail wc grep egrep rg find tree file stat du diff cmp pwd which", ""),
    ("sed awk sort uniq cut tr nl od xxd jq sha256sum basename dirname realpath readlink", ""),
    ("tac rev paste join comm column fold expand base64 md5sum sha1sum hexdump strings df", ""),
    ("echo printf true false test expr yes date id whoami uname nproc printenv seq sleep ps", ""),
    // Changing files.
    ("mkdir rmdir mktemp touch tee cp mv rm ln chmod patch tar gzip gunzip unzip", ""),
    // What these start is judged too.
    ("sh bash dash env timeout time nice nohup setsid stdbuf xargs", ""),
    ("git", "status diff log show blame grep ls-files ls-tree cat-file rev-parse rev-list"),
    ("git", "describe shortlog merge-base check-ignore branch tag --version"),
    ("git", "add rm mv restore checkout switch reset stash commit apply revert clean"),
    ("make cmake ctest ninja cc c++ gcc g++ clang", ""),
    ("python python3 python3.* pytest tox nox ruff black isort flake8 mypy pylint coverage", ""),
    ("pip pip3", "install list show freeze check --version"),
    ("uv poetry pyright ./.venv/bin/*", ""),
    ("node npm npx yarn pnpm tsc eslint prettier jest vitest mocha ./node_modules/.bin/*", ""),
    ("cargo rustc rustfmt ./target/*", ""),
    ("go gofmt", ""),
    ("java javac jar mvn gradle", ""),
];

const DENY: Table = &[
    ("curl wget ssh scp sftp rsync nc ncat netcat socat telnet ftp gh", ""),
    ("git", "push remote config fetch pull clone"),
    ("npm yarn pnpm cargo", "publish login"),
    ("uv poetry", "publish"),
];

pub(super) static DEFAULTS: LazyLock<Commands> =
    LazyLock::new(|| Commands { allow: rules(ALLOW), deny: rules(DENY), ..Commands::default() });

fn rules(table: Table) -> Vec<Rule> {
    let lines = table.iter().flat_map(|(programs, uses)| {
        let lines = move |program| uses.split(' ').map(move |word| format!("{program} {word}"));
        programs.split(' ').flat_map(lines)
    });
    lines.map(|line| line.try_into().expect("the shipped rules are constants")).collect()
}

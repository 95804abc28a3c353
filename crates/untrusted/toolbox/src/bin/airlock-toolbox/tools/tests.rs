//! The file tools on a folder of the test's own. `run` needs a real sandbox, and is tested in one.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use rustix::fs::{CWD, FileType, Mode, mknodat};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;

struct Folder {
    root: PathBuf,
    _parent: TempDir,
}

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let parent = TempDir::new().unwrap();
        let root = parent.path().canonicalize().unwrap().join("workspace");
        fs::create_dir(&root).unwrap();
        for (path, content) in files {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            fs::write(root.join(path), content).unwrap();
        }
        Self { root, _parent: parent }
    }

    #[track_caller]
    fn ok(&self, tool: &str, args: Value) -> String {
        let outcome = call(&self.root, &Tool::parse(tool, &args).unwrap());
        assert!(outcome.ok, "{}", outcome.output);
        outcome.output
    }

    #[track_caller]
    fn refuses(&self, tool: &str, args: Value, expected: &str) {
        let outcome = call(&self.root, &Tool::parse(tool, &args).unwrap());
        assert!(!outcome.ok && outcome.output.contains(expected), "{args}: {outcome:?}");
    }

    #[track_caller]
    fn every_tool_refuses(&self, path: &str, expected: &str) {
        self.refuses("read", json!({"path": path}), expected);
        self.refuses("write", json!({"path": path, "content": ""}), expected);
        self.refuses("edit", json!({"path": path, "old": "a", "new": "b"}), expected);
        self.refuses("search", json!({"path": path, "pattern": "."}), expected);
        self.refuses("list", json!({"path": path}), expected);
    }
}

#[test]
fn paths_stay_inside_the_workspace() {
    let folder = Folder::with(&[("src/a", "inside"), ("../workspace-2/b", "outside")]);
    symlink("../workspace-2", folder.root.join("out")).unwrap();
    symlink("../not-yet", folder.root.join("dangling")).unwrap();
    symlink("loop", folder.root.join("loop")).unwrap();
    symlink("src", folder.root.join("in")).unwrap();
    let outside = folder.root.with_file_name("workspace-2");
    for path in ["../workspace-2/b", "out/b", "dangling", "new/../out", outside.to_str().unwrap()] {
        folder.every_tool_refuses(path, "outside the workspace");
    }
    folder.every_tool_refuses("loop", "loop of symbolic links");
    for path in ["in/a", "src/../src/a", folder.root.join("src/a").to_str().unwrap()] {
        assert_eq!(folder.ok("read", json!({"path": path})), "     1\tinside\n");
    }
    assert_eq!(folder.ok("search", json!({"pattern": "side"})), "src/a:1:inside\n");
}

#[test]
fn protected_files_are_refused_and_their_look_alikes_are_not() {
    let refused = [
        ".git/config",
        "sub/.GIT/x",
        ".env",
        "app/.env.local",
        ".npmrc",
        ".netrc",
        "id_rsa",
        ".cargo/credentials.toml",
        "a.p12",
        "web/node_modules/x/a.js",
        "py/pyvenv.cfg",
        "py/lib/a",
    ];
    let allowed = [
        ".cargo/config.toml",
        ".env.example",
        ".github/a",
        "cert.pem",
        "env.py",
        "id_rsa.pub",
        "venv/notes",
    ];
    let mut files: Vec<_> = refused.iter().chain(&allowed).map(|path| (*path, "marker")).collect();
    files.push(("server.pem", "marker of a PRIVATE KEY"));
    let folder = Folder::with(&files);
    symlink(".env", folder.root.join("plain")).unwrap();
    symlink(".git", folder.root.join("history")).unwrap();
    symlink("env.py", folder.root.join(".pypirc")).unwrap();

    for path in refused.iter().chain(&["server.pem", "plain", "history/config", ".pypirc"]) {
        folder.every_tool_refuses(path, "off limits");
    }
    for path in allowed {
        folder.ok("read", json!({"path": path}));
    }
    let expected: String = allowed.iter().map(|path| format!("{path}:1:marker\n")).collect();
    assert_eq!(folder.ok("search", json!({"pattern": "marker", "glob": "*"})), expected);
}

#[test]
fn only_regular_files_are_opened() {
    let folder = Folder::with(&[("dir/a", "")]);
    mknodat(CWD, folder.root.join("pipe.pem"), FileType::Fifo, Mode::RWXU, 0).unwrap();
    folder.refuses("read", json!({"path": "pipe.pem"}), "not a regular file");
    folder.refuses("write", json!({"path": "pipe.pem", "content": ""}), "not a regular file");
    folder.refuses("read", json!({"path": "dir"}), "Use list");
    folder.refuses("read", json!({"path": "gone"}), "does not exist");
    assert!(folder.ok("search", json!({"pattern": "a"})).starts_with("No matches"));
    assert_eq!(folder.ok("list", json!({"path": ""})), "dir/\npipe.pem (not a regular file)\n");
}

#[test]
fn reading_pages_through_a_file() {
    let many: String = (1..=2001).map(|n| format!("{n}\r\n")).collect();
    let wide = format!("{}\nnext", "é".repeat(50_000));
    let folder = Folder::with(&[("many", &many), ("wide", &wide), ("binary", "a\0"), ("none", "")]);
    assert!(folder.ok("read", json!({"path": "many"})).ends_with("start_line 2001.]"));
    assert_eq!(folder.ok("read", json!({"path": "many", "start_line": 2001})), "  2001\t2001\n");
    let range = folder.ok("read", json!({"path": "many", "start_line": 2, "end_line": 3}));
    assert!(range.starts_with("     2\t2\n     3\t3\n[") && range.ends_with("start_line 4.]"));
    assert!(folder.ok("read", json!({"path": "wide"})).ends_with("é [line cut]\n     2\tnext\n"));
    assert_eq!(folder.ok("read", json!({"path": "none"})), "[none is empty.]");
    folder.refuses("read", json!({"path": "many", "start_line": 2002}), "ends at line 2001");
    folder.refuses("read", json!({"path": "binary"}), "binary file of 2 bytes");
}

#[test]
fn writing_and_editing_keep_modes_and_links() {
    let folder = Folder::with(&[("script", "one")]);
    let script = folder.root.join("script");
    fs::set_permissions(&script, Permissions::from_mode(0o750)).unwrap();
    symlink("script", folder.root.join("link")).unwrap();
    folder.ok("write", json!({"path": "link", "content": "two two"}));
    folder.ok("edit", json!({"path": "link", "old": "two", "new": "2", "replace_all": true}));
    assert_eq!(fs::read_to_string(&script).unwrap(), "2 2");
    assert_eq!(script.metadata().unwrap().permissions().mode() & 0o777, 0o750);

    folder.ok("write", json!({"path": "a/b/c", "content": "new"}));
    assert_eq!(folder.ok("list", json!({"path": "."})), "a/\nlink -> script\nscript (3 bytes)\n");
}

#[test]
fn search_honours_ignore_files_and_is_capped() {
    let folder = Folder::with(&[
        (".gitignore", "built.rs\n"),
        ("src/built.rs", "hit"),
        ("src/a.rs", "hit\r\n"),
        ("src/a.md", "hit"),
        ("src/binary.rs", "\0hit"),
        ("many", &"x\n".repeat(201)),
    ]);
    let found = folder.ok("search", json!({"pattern": "^hit$", "path": "src", "glob": "*.rs"}));
    assert_eq!(found, "src/a.rs:1:hit\n");
    assert!(folder.ok("search", json!({"pattern": "x"})).contains("many:200:x\n[There are more"));
    folder.refuses("search", json!({"pattern": "f("}), "Escape");
}

/// What a model has in hand after `read`, once it has taken the numbers off.
fn as_seen(folder: &Folder, path: &str) -> String {
    let shown = folder.ok("read", json!({"path": path}));
    shown.split_inclusive('\n').filter_map(|line| Some(line.split_once('\t')?.1)).collect()
}

#[test]
fn rewriting_and_editing_keep_line_endings_marks_and_encodings() {
    let utf_16 = |pair: fn(u16) -> [u8; 2]| {
        move |text: &str| -> Vec<u8> {
            format!("\u{feff}{text}").replace('\n', "\r\n").encode_utf16().flat_map(pair).collect()
        }
    };
    type Form<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let forms: [Form<'_>; 5] = [
        &|text| text.replace('\n', "\r\n").into(),
        &|text| text.replacen('\n', "\r\n", 1).into(),
        &|text| format!("\u{feff}{text}").into(),
        &utf_16(u16::to_le_bytes),
        &utf_16(u16::to_be_bytes),
    ];
    let folder = Folder::with(&[]);
    for form in forms {
        fs::write(folder.root.join("a"), form("één\ntwo\nthree\n")).unwrap();
        assert_eq!(as_seen(&folder, "a"), "één\ntwo\nthree\n");
        folder.ok("write", json!({"path": "a", "content": "één\n2\nthree\n"}));
        assert_eq!(fs::read(folder.root.join("a")).unwrap(), form("één\n2\nthree\n"));
        folder.ok("edit", json!({"path": "a", "old": "three", "new": "drie\nviér"}));
        assert_eq!(fs::read(folder.root.join("a")).unwrap(), form("één\n2\ndrie\nviér\n"));
    }
}

#[test]
fn an_encoding_that_cannot_be_kept_is_named_and_left_alone() {
    let folder = Folder::with(&[("bare", "a\0b\0\n\0")]);
    fs::write(folder.root.join("wide"), b"\xff\xfe\0\0a\0\0\0").unwrap();
    fs::write(folder.root.join("latin"), b"caf\xe9 = 1\n").unwrap();
    for (path, name) in [("bare", "UTF-16LE without"), ("wide", "UTF-32LE")] {
        folder.refuses("read", json!({"path": path}), name);
        folder.refuses("write", json!({"path": path, "content": "a"}), name);
    }
    assert!(folder.ok("read", json!({"path": "latin"})).contains("\n[The file is not UTF-8."));
    let edit = |old, new| json!({"path": "latin", "old": old, "new": new});
    folder.refuses("write", json!({"path": "latin", "content": "café = 2\n"}), "not UTF-8");
    folder.refuses("edit", edit("caf\u{fffd} = 1", "x"), "U+FFFD is shown in place");
    folder.refuses("edit", edit("1", "é"), "only ASCII");
    folder.ok("edit", edit("1", "2"));
    assert_eq!(fs::read(folder.root.join("latin")).unwrap(), b"caf\xe9 = 2\n");
}

#[test]
fn what_a_tool_added_to_its_output_cannot_be_written_back() {
    let url = |password: &str| format!("url = \"postgres://app:{password}@db/app\"\n");
    let (long, config) = (format!("{}\nend\n", "x".repeat(3000)), url("q7Lm2Xv9Rt4w"));
    let files = [
        ("config", &*config),
        ("own", "key = a-key-of-no-known-form\n"),
        ("long", &long),
        ("plain", "one\ntwo\n"),
    ];
    let folder = Folder::with(&files);
    let start = folder.ok("read", json!({"path": "plain", "end_line": 1}));
    for (path, content, why) in [
        ("config", url("[redacted]"), "in place of what looks like a credential"),
        ("config", url("[redacted]").replace("url", "address"), "looks like a credential"),
        ("own", "key = [redacted]\n".into(), "looks like a credential"),
        ("long", as_seen(&folder, "long"), "[line cut]"),
        ("long", as_seen(&folder, "long").replace(" [line cut]", ""), "[line cut]"),
        ("plain", folder.ok("read", json!({"path": "plain"})), "added by read"),
        ("plain", start.replace("     1\t", ""), "a tool's note"),
        ("plain", "one\n[... 70 bytes left out ...]\n".into(), "a tool's note"),
        ("plain", "one\ntwo\n[exit status 0]".into(), "a tool's note"),
        ("plain", r"one\ntwo\nthree\n".into(), "real line breaks"),
    ] {
        folder.refuses("write", json!({"path": path, "content": content}), why);
    }
    let edit = |path, old, new| json!({"path": path, "old": old, "new": new});
    folder.refuses("edit", edit("config", "app:[redacted]@db", "x"), "the file has the real value");
    folder.refuses("edit", edit("plain", "     1\tone", "x"), "added by read");
    folder.refuses("edit", edit("plain", "one", "     1\tone"), "added by read");
    for (path, content) in files {
        assert_eq!(fs::read_to_string(folder.root.join(path)).unwrap(), content);
    }

    folder.ok("edit", edit("config", "/app\"", "/app\"\nmask = \"[redacted]\""));
    folder.ok(
        "write",
        json!({"path": "plain", "content": "1\tone\nsay(' [line cut]', '\u{fffd}')\n"}),
    );
    folder.ok("write", json!({"path": "fixture", "content": "x = '''\na\nb\nc\n'''\nend\n"}));
    folder.ok("edit", edit("fixture", "'''\na\nb\nc\n'''", r"'\na\nb\nc\n'"));
    folder.ok("edit", edit("fixture", "end", "     1\thello\n[The file has moved.]"));
    folder.ok("write", json!({"path": "scrub.py", "content": "MASK = '[redacted]'\n"}));
}

#[test]
fn the_first_page_of_a_file_cannot_replace_all_of_it() {
    let lines = |count| (1..=count).map(|n| format!("line {n}\n")).collect::<String>();
    let folder = Folder::with(&[("long", &lines(2100))]);
    folder.refuses(
        "write",
        json!({"path": "long", "content": as_seen(&folder, "long")}),
        "goes on",
    );
    folder.ok("write", json!({"path": "long", "content": lines(100)}));
    folder.ok(
        "edit",
        json!({"path": "long", "old": "line 9\n", "new": "line 9\n[... 5 bytes left out ...]\n"}),
    );
}

#[test]
fn search_shows_the_lines_around_a_match() {
    let folder = Folder::with(&[("a", "1\nhit\n3\n4\n5\nhit\n"), ("b", "hit\n")]);
    let shown = folder.ok("search", json!({"pattern": "hit", "context": 1}));
    assert_eq!(shown, "a-1-1\na:2:hit\na-3-3\n--\na-5-5\na:6:hit\n--\nb:1:hit\n");
    let outside = json!({"path": "/tmp/.airlock/output/../git/HEAD", "pattern": "."});
    folder.refuses("search", outside, "leads outside");
}
